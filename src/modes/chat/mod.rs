//! One run for each typed line.

mod commands;
mod lines;
mod past;

use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use serde_json::Value;

use crate::data::error::{Error, Kind, Result};
use crate::data::message::Attachment;
use crate::data::ui::{Event, Ui};
use crate::host::{Host, Steering};
use crate::run::{Job, JobKind, Session, Start};
use crate::script::LiveScript;
use crate::system::signal::CtrlC;
use crate::terminal::{Terminal, Typed};
use commands::Line;
use lines::Lines;
pub use past::session_table;

/// The input of the turn that `/compact` makes.
const COMPACT: &str = "/compact";

pub struct Chat {
    pub host: Arc<Host>,
    pub terminal: Arc<Terminal>,
    pub script: LiveScript,
    pub session: Session,
    /// The text on the command line, which is the first turn.
    pub first_line: Option<String>,
    /// They go with the next turn.
    pub attachments: Vec<Attachment>,
    /// Keep typed lines for the next chat. Off under `--no-journal`.
    pub keep_history: bool,
}

/// A chat that is under way.
struct Conversation {
    chat: Chat,
    job: Job,
    state: Value,
    /// `Some` when a person is typing. On a pipe, Ctrl-C ends the command as usual.
    ctrl_c: Option<CtrlC>,
}

impl Chat {
    /// Gives the exit code.
    pub async fn run(self) -> Result<u8> {
        let (job, state) = self.open(&self.session).await?;
        let lines = Lines::open(self.keep_history)?;
        let conversation = Conversation {
            chat: self,
            job,
            state,
            ctrl_c: lines.are_typed().then(CtrlC::claim),
        };
        conversation.run(lines).await
    }

    async fn open(&self, session: &Session) -> Result<(Job, Value)> {
        let script = self.script.current();
        session.open(&self.host, JobKind::Chat, script.path()).await
    }
}

impl Conversation {
    async fn run(mut self, mut lines: Lines) -> Result<u8> {
        if lines.are_typed() {
            self.greet();
            self.show_last_turns().await?;
        }
        let mut code = 0;
        loop {
            let typed = match self.chat.first_line.take() {
                Some(line) => Ok(Typed::Line(line)),
                None => lines.next().await,
            };
            let done = match typed {
                Ok(Typed::Line(line)) => match Line::parse(&line) {
                    Line::Empty => continue,
                    Line::Quit => return Ok(code),
                    Line::Command(name, argument) => self.command(name, argument).await,
                    Line::Input(input) => self.turn(input).await,
                },
                Ok(Typed::CtrlC) => {
                    self.notice("To leave, type quit or press Ctrl-D.");
                    continue;
                }
                Ok(Typed::End) => return Ok(code),
                Err(error) if error.kind == Kind::Input => Err(error),
                Err(error) => return Err(error),
            };
            if let Err(error) = done {
                let halted = error.kind == Kind::Halted;
                if error.kind == Kind::Interrupted && !lines.are_typed() {
                    return Err(error);
                }
                self.chat.terminal.error(&error);
                // A person has seen the error and gone on; a pipe has only the exit code.
                if !lines.are_typed() {
                    code = if halted && code != 1 { 3 } else { 1 };
                }
                // With the budget spent, every later turn would halt too.
                if halted && self.chat.host.drained().is_some() {
                    return Ok(if code == 1 { 1 } else { 3 });
                }
            }
            if lines.are_typed() {
                self.chat.terminal.tell("");
            }
        }
    }

    async fn turn(&mut self, input: &str) -> Result<()> {
        let start = Start {
            input: input.into(),
            attachments: self.chat.attachments.clone(),
            state: Some(self.state.clone()),
            steering: Steering {
                failed_turn_writes: self.job.failed_turn_writes().await?,
                ..Steering::default()
            },
            ..Start::default()
        };
        self.run_turn(start).await
    }

    async fn run_turn(&mut self, start: Start) -> Result<()> {
        self.reload();
        let script = match start.input == COMPACT {
            true => self.chat.script.current().compactor()?,
            false => self.chat.script.current(),
        };
        let (terminal, cancel) = (&self.chat.terminal, start.steering.cancel.clone());
        let takes_attachments =
            start.input != COMPACT && start.attachments == self.chat.attachments;
        if self.ctrl_c.is_some() {
            terminal.mute_keys();
        }
        let began = Instant::now();
        let mut run = std::pin::pin!(self.job.run(&script, start));
        let outcome = match self.unless_cancelled(&mut run).await {
            Ok(outcome) => outcome,
            Err(_) => {
                cancel.cancel();
                run.await
            }
        };
        let value = outcome.value?;
        if let Some(state) = outcome.state {
            self.state = state;
        }
        // Kept until now, so that they go again with the turn after a failed one.
        if takes_attachments {
            self.chat.attachments.clear();
        }
        terminal.value(&value)?;
        terminal.summary(outcome.usage, began.elapsed());
        Ok(())
    }

    async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let Some(ctrl_c) = &self.ctrl_c else {
            return Ok(work.await);
        };
        // A second press at the last turn's end was not meant for this one.
        ctrl_c.pressed().now_or_never();
        tokio::select! {
            done = work => Ok(done),
            () = ctrl_c.pressed() => Err(Error::interrupted()),
        }
    }

    fn reload(&mut self) {
        let Some(reloaded) = self.chat.script.refresh() else {
            return;
        };
        let (script, terminal) = (self.chat.script.current(), &self.chat.terminal);
        let name = script.path().display();
        match reloaded {
            Ok(()) => {
                self.notice(&format!("Reloaded {name}."));
                script.warnings().iter().for_each(|w| terminal.finding(w));
            }
            Err(error) => {
                terminal.error(&error);
                self.notice(&format!("Going on with the last good version of {name}."));
            }
        }
    }

    fn greet(&self) {
        let script = self.chat.script.current();
        let mut greeting = script.path().display().to_string();
        // A script may need no model, so a wrong one is left for its first use to report.
        if let Ok(model) = self.chat.host.default_model() {
            greeting += &format!(" with {}", model.name);
        }
        let state = self.state.as_object();
        if state.is_some_and(|state| !state.is_empty()) {
            greeting += ", continuing an earlier chat";
        }
        self.notice(&format!(
            "{greeting}.\n/help lists commands; Ctrl-D leaves.\n"
        ));
    }

    fn notice(&self, text: &str) {
        self.chat.terminal.show(Event::Notice(text));
    }
}
