//! Progress, questions and diagnostics, for a person at a terminal or a log.

mod diagnostic;
mod editor;
mod listing;
mod markdown;
mod progress;
mod proposal;
mod question;
mod screen;
mod settings;
mod text;
mod tty;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;

pub use editor::{Editor, Typed};
pub use listing::{local_time, table};
pub use screen::write_stdout;
pub use settings::Settings;
pub use text::{describe_cost, describe_time, describe_usage, explicit, one_line, safe};

use crate::data::error::{Error, Result};
use crate::data::message::Usage;
use crate::data::ui::{Event, Question, Ui};
use progress::{Progress, Seen};
use text::paint;

/// So that a warning which each row of a batch would raise is shown once.
const REMEMBERED_WARNINGS: usize = 1000;

pub struct Terminal {
    settings: Settings,
    progress: Mutex<Progress>,
    warned: Mutex<HashSet<String>>,
}

impl Terminal {
    pub fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            settings,
            progress: Mutex::new(Progress::new(settings)),
            warned: Mutex::default(),
        })
    }

    /// Writes a run's value to stdout, unless this terminal has just shown it as streamed text.
    pub fn value(&self, value: &Value) -> Result<()> {
        let written = match value {
            _ if self.settings.json => write_json(value),
            Value::Null => Ok(()),
            Value::String(text) => self.write_text(text, text.ends_with('\n')),
            _ => write_json(value),
        };
        self.settle();
        written
    }

    /// Shows an error with its place, cause and hint, on stderr.
    pub fn error(&self, error: &Error) {
        if !self.settings.many_runs {
            self.settle();
        }
        for error in std::iter::once(error).chain(&error.further) {
            screen::write_line(&diagnostic::error(error));
        }
    }

    /// Shows a finding of the checks, laid out as an error is.
    pub fn finding(&self, finding: &Error) {
        for finding in std::iter::once(finding).chain(&finding.further) {
            screen::write_line(&diagnostic::warning(finding));
        }
    }

    /// One line of tokens, cost and time, on a terminal only.
    pub fn summary(&self, usage: Usage, elapsed: Duration) {
        if !self.settings.quiet && screen::is_live() && usage.total_tokens() > 0 {
            let (usage, elapsed) = (describe_usage(usage), text::describe_time(elapsed));
            screen::write_line(&paint(format!("{usage}, {elapsed}")).dim().to_string());
        }
    }

    /// Writes whole lines of a batch's output to a stdout that is a terminal.
    pub fn records(&self, lines: &str) -> Result<()> {
        screen::write_stdout(&safe(lines))
    }

    /// Draws `bar` under all other output, and hides it while a question is put.
    pub fn add_bar(&self, bar: indicatif::ProgressBar) -> indicatif::ProgressBar {
        screen::add_bar(bar)
    }

    /// Shows on stderr what the person asked to see, also under `--quiet`.
    pub fn tell(&self, text: &str) {
        screen::write_line(&safe(text));
    }

    /// Shows names and what each means, in two columns, on stderr.
    pub fn list<'a>(&self, rows: impl Iterator<Item = (&'a str, &'a str)>) {
        let rows: Vec<_> = rows.map(|(name, is)| (one_line(name, 64), is)).collect();
        let column = rows.iter().map(|row| text::width(&row.0)).max();
        let column = column.unwrap_or_default();
        for (name, meaning) in rows {
            let gap = " ".repeat(column - text::width(&name));
            let meaning = one_line(meaning, screen::columns().saturating_sub(column + 5));
            screen::write_line(&format!("  {}{gap}  {meaning}", paint(name).cyan()));
        }
    }

    /// Ends whatever a run left half shown, and gives the terminal its mode back.
    pub fn settle(&self) {
        self.progress.lock().settle();
        tty::restore();
    }

    /// Whether a question would reach a person.
    pub fn can_ask(&self) -> bool {
        tty::Tty::open(true).is_some()
    }

    /// Keeps typed keys from being echoed into a run's output, until [`Self::settle`].
    pub fn mute_keys(&self) {
        tty::mute();
    }

    fn write_text(&self, text: &str, ends_line: bool) -> Result<()> {
        let end = if ends_line { "" } else { "\n" };
        if !screen::stdout_is_terminal() {
            return write_stdout(&format!("{text}{end}"));
        }
        let seen = self.progress.lock().seen(text);
        match seen {
            Seen::JustNow => Ok(()),
            Seen::Earlier => {
                let note = format!("→ the reply above that begins “{}”", one_line(text, 40));
                write_stdout(&format!("{}\n", paint(note).dim()))
            }
            Seen::NotStreamed => write_stdout(&markdown::render(text, screen::columns())),
            Seen::Never => write_stdout(&format!("{}{end}", safe(text))),
        }
    }

    fn print(&self, text: &str) {
        if self.settings.json || self.settings.many_runs {
            screen::write_line(&safe(text));
        } else if self.write_text(text, false).is_err() {
            // Nobody reads any more, as after `| head`, and the script may print for ever.
            crate::system::signal::press_ctrl_c();
        }
    }

    fn warn(&self, warning: &str) {
        if self.settings.many_runs {
            let mut warned = self.warned.lock();
            if warned.len() == REMEMBERED_WARNINGS {
                warned.clear();
            }
            if !warned.insert(warning.to_owned()) {
                return;
            }
        }
        let label = paint("warning:").yellow().bold();
        screen::write_line(&format!("{label} {}", safe(warning)));
    }
}

fn write_json(value: &Value) -> Result<()> {
    if screen::stdout_is_terminal() {
        write_stdout(&format!("{}\n", safe(&format!("{value:#}"))))
    } else {
        write_stdout(&format!("{value}\n"))
    }
}

impl Ui for Terminal {
    fn streams(&self) -> bool {
        !self.settings.quiet && (!self.settings.many_runs || self.settings.verbose)
    }

    fn show(&self, event: Event<'_>) {
        let Settings {
            quiet,
            verbose,
            many_runs,
            ..
        } = self.settings;
        let note = |text| screen::write_line(&paint(safe(text)).dim().to_string());
        match event {
            Event::Print(text) => self.print(text),
            Event::Warning(text) => self.warn(text),
            Event::Notice(text) if !quiet => note(text),
            Event::Detail(text) if verbose => note(text),
            Event::Notice(_) | Event::Detail(_) => {}
            Event::Download { .. } if !quiet => self.progress.lock().show(event),
            // A quiet terminal still learns which text is a model's, to render its Markdown.
            Event::ModelFinished {
                result: Ok(reply), ..
            } if quiet && !many_runs => self.progress.lock().remember(reply),
            _ if quiet || (many_runs && !verbose) => {}
            _ => self.progress.lock().show(event),
        }
    }

    fn ask<'a>(&'a self, question: Question<'a>) -> BoxFuture<'a, Option<String>> {
        Box::pin(question::ask(question))
    }

    fn verbose(&self) -> bool {
        self.settings.verbose
    }
}
