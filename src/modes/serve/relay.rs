//! Tells a call's client how its run is going, and puts the run's questions to it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::mpsc::{Sender, UnboundedSender};
use tokio::sync::oneshot;

use crate::data::ui::{Event, Question, Ui};
use crate::mcp::serving::{Asked, Call, Update};

/// A long answer or download reports progress this often, so that the client's time-out restarts.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

pub struct Relay {
    terminal: Arc<dyn Ui>,
    updates: Option<Sender<Update>>,
    questions: Option<UnboundedSender<Asked>>,
    last_sent: Mutex<Instant>,
}

impl Relay {
    pub fn new(terminal: Arc<dyn Ui>, call: &mut Call) -> Self {
        Self {
            terminal,
            updates: call.updates.take(),
            questions: call.questions.take(),
            last_sent: Mutex::new(Instant::now()),
        }
    }

    fn update(&self, event: Event<'_>) -> Option<Update> {
        let is_due = || self.last_sent.lock().elapsed() >= PROGRESS_INTERVAL;
        let step = match event {
            Event::Print(text) => return Some(Update::Printed(text.to_owned())),
            Event::ModelStarted { model } => format!("asking {model}"),
            Event::Text(_) | Event::Reasoning if is_due() => "the model is writing".to_owned(),
            Event::Download { name, .. } if is_due() => format!("downloading {name}"),
            Event::Retrying { error, .. } => format!("trying again after: {}", error.message),
            Event::ToolStarted { tool } => format!("calling {}", tool.name),
            Event::ToolProgress { tool, message, .. } => {
                format!("{}: {}", tool.name, message.unwrap_or("working"))
            }
            _ => return None,
        };
        Some(Update::Step(step))
    }
}

impl Ui for Relay {
    fn show(&self, event: Event<'_>) {
        self.terminal.show(event);
        if let Some(updates) = &self.updates
            && let Some(update) = self.update(event)
        {
            *self.last_sent.lock() = Instant::now();
            // A run never waits for a slow client.
            drop(updates.try_send(update));
        }
    }

    fn ask<'a>(&'a self, question: Question<'a>) -> BoxFuture<'a, Option<String>> {
        Box::pin(async move {
            // An approval is for whoever configured this server to give, and never for its caller.
            let (Question::Text(text) | Question::Confirm(text)) = question else {
                return None;
            };
            let (sender, answer) = oneshot::channel();
            let asked = Asked {
                text: text.to_owned(),
                is_yes_or_no: matches!(question, Question::Confirm(_)),
                answer: sender,
            };
            self.questions.as_ref()?.send(asked).ok()?;
            answer.await.ok()
        })
    }

    fn verbose(&self) -> bool {
        self.terminal.verbose()
    }
}
