//! What a run is doing: a line for each call, and on a terminal the answer as it streams.

mod download;
mod spinner;
mod stream;

use std::collections::VecDeque;
use std::time::Duration;

use super::text::{describe_time, describe_usage, one_line, paint, safe, width};
use super::{Settings, screen};
use crate::data::error::{Error, Kind};
use crate::data::message::{JsonMap, Reply};
use crate::data::tool::{Tool, ToolResult};
use crate::data::ui::Event;
use download::Download;
use spinner::Spinner;
use stream::Stream;

/// How many of a run's replies are recognised when one comes back as its value.
const REMEMBERED_REPLIES: usize = 16;
/// A quicker call's time is not worth reading.
const NOTABLE_TIME: Duration = Duration::from_millis(100);

/// Whether a text is a model's reply, and if the person has read it.
pub enum Seen {
    JustNow,
    Earlier,
    NotStreamed,
    Never,
}

#[derive(Default)]
pub struct Progress {
    settings: Settings,
    /// Models and tools that have not answered yet.
    models: Vec<String>,
    tools: Vec<String>,
    stream: Stream,
    spinner: Spinner,
    download: Download,
    /// The latest first, each with whether it was streamed to the screen.
    replies: VecDeque<(String, bool)>,
}

impl Progress {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            ..Self::default()
        }
    }

    pub fn show(&mut self, event: Event<'_>) {
        self.log(event);
        if screen::is_live() && !self.settings.many_runs {
            self.animate(event);
        } else if let Event::ModelFinished {
            result: Ok(reply), ..
        } = event
        {
            self.remember(reply);
        }
    }

    pub fn remember(&mut self, reply: &Reply) {
        let streamed = self.stream.finish();
        if self.keeps_answers() {
            let answer = reply.message.content.trim();
            let shown = !answer.is_empty() && streamed.trim_end().ends_with(answer);
            self.replies.truncate(REMEMBERED_REPLIES - 1);
            self.replies.push_front((answer.to_owned(), shown));
        }
    }

    pub fn seen(&self, text: &str) -> Seen {
        let text = text.trim();
        let mut replies = self.replies.iter().filter(|reply| !reply.0.is_empty());
        match replies
            .by_ref()
            .enumerate()
            .find(|(_, reply)| reply.0 == text)
        {
            Some((0, (_, true))) => Seen::JustNow,
            Some((_, (_, true))) => Seen::Earlier,
            Some(_) => Seen::NotStreamed,
            None => Seen::Never,
        }
    }

    pub fn settle(&mut self) {
        self.spinner.hide();
        self.stream.abandon();
        self.download.hide();
        self.models.clear();
        self.tools.clear();
        self.replies.clear();
    }

    /// Otherwise the value goes elsewhere, maybe to a pager on this same screen, and streamed text
    /// is only shown in passing.
    fn keeps_answers(&self) -> bool {
        screen::stdout_is_terminal() && !self.settings.json && !self.settings.many_runs
    }

    /// The lines that stay.
    fn log(&mut self, event: Event<'_>) {
        let note = |text: String| screen::write_line(&paint(text).dim().to_string());
        match event {
            Event::Download { name, done, total } => self.download.show(name, done, total),
            Event::Retrying { error, wait } => {
                let void = if self.stream.abandon().is_empty() {
                    ""
                } else {
                    " from the start"
                };
                let (cause, wait) = (one_line(&error.message, 200), describe_time(wait));
                let line = format!("! {cause}; trying again{void} in {wait}");
                screen::write_line(&paint(line).yellow().to_string());
            }
            Event::ModelFinished { replayed: true, .. } => note("✓ model call (replayed)".into()),
            Event::ModelFinished {
                result: Ok(reply), ..
            } if self.settings.verbose => {
                if let Some(reasoning) = &reply.message.reasoning {
                    note(format!("reasoning: {}", safe(reasoning)));
                }
                note(format!("✓ model call ({})", describe_usage(reply.usage)));
            }
            // The halt's own message names the call.
            Event::ToolFinished {
                result: Err(error), ..
            } if error.kind == Kind::Halted => {}
            Event::ToolFinished {
                tool,
                arguments,
                result,
                elapsed,
                replayed,
                label,
            } => {
                let remark = match replayed {
                    true => " (replayed)".to_owned(),
                    false if elapsed < NOTABLE_TIME => String::new(),
                    false => format!(" ({})", describe_time(elapsed)),
                };
                screen::write_line(&tool_line(label, tool, arguments, result, &remark));
            }
            _ => {}
        }
    }

    /// The rows at the bottom, which are redrawn.
    fn animate(&mut self, event: Event<'_>) {
        let mut doing = None;
        match event {
            Event::ModelStarted { model } => {
                self.stream.abandon();
                self.models.push(model.to_owned());
            }
            Event::Text(text) => self.stream.push(text, self.keeps_answers()),
            Event::Reasoning => doing = Some("thinking".to_owned()),
            Event::ModelFinished { result, replayed } => {
                if !replayed {
                    self.models.pop();
                }
                self.spinner.clear_text();
                match result {
                    Ok(reply) => self.remember(reply),
                    Err(_) => drop(self.stream.abandon()),
                }
            }
            // The host may start a model again for each attempt.
            Event::Retrying { .. } => drop(self.models.pop()),
            Event::ToolStarted { tool } => self.tools.push(tool.name.clone()),
            Event::ToolProgress {
                tool,
                done,
                total,
                message,
            } => {
                let total = total.map(|total| format!("/{total}")).unwrap_or_default();
                let message = message.unwrap_or_default();
                doing = Some(format!("{} {done}{total} {message}", tool.name));
            }
            Event::ToolFinished { tool, .. } => {
                if let Some(index) = self.tools.iter().position(|name| *name == tool.name) {
                    self.tools.remove(index);
                }
            }
            _ => {}
        }
        let waiting = self.tools.len() + self.models.len();
        let first = self.tools.first().or(self.models.first());
        let doing = doing.or_else(|| match waiting {
            0 | 1 => first.cloned(),
            _ => first.map(|first| format!("{first} and {} more", waiting - 1)),
        });
        let preview = self.stream.preview();
        if (doing.is_none() && preview.is_empty()) || self.download.is_shown() {
            self.spinner.hide();
        } else {
            self.spinner.show(preview, &doing.unwrap_or_default());
        }
    }
}

fn tool_line(
    label: Option<&str>,
    tool: &Tool,
    arguments: &JsonMap,
    result: Result<&ToolResult, &Error>,
    remark: &str,
) -> String {
    let (mark, outcome) = match result {
        Ok(result) if result.is_error => (paint("✗").red(), gist(result)),
        Ok(result) => (paint("✓").green(), gist(result)),
        Err(error) => (paint("✗").red(), error.message.clone()),
    };
    let label = label.map(|label| format!("[{}] ", one_line(label, 32)));
    let name = label.unwrap_or_default() + one_line(&tool.name, 64).as_str();
    let room = screen::columns().saturating_sub(width(&name) + remark.len() + 8);
    let arguments = serde_json::to_string(arguments).unwrap_or_default();
    // Each gets half of the width, and whatever the other does not use.
    let arguments = one_line(&arguments, room - outcome.len().min(room / 2));
    let outcome = one_line(&outcome, room.saturating_sub(width(&arguments)));
    let detail = paint(format!("{arguments} → {outcome}{remark}")).dim();
    format!("{mark} {} {detail}", paint(name).bold())
}

fn gist(result: &ToolResult) -> String {
    let text = result.text();
    if !text.trim().is_empty() {
        return text;
    }
    match (&result.structured, result.content.first()) {
        (Some(data), _) => data.to_string(),
        (None, Some(block)) => format!("[{}]", block["type"].as_str().unwrap_or("content")),
        (None, None) => "done".to_owned(),
    }
}
