//! The chat's prompt: line editing, history and completion of commands and paths.

use std::path::PathBuf;

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::DefaultHistory;
use rustyline::validate::Validator;
use rustyline::{Behavior, Cmd, CompletionType, Config, Helper, KeyCode, KeyEvent, Modifiers};

use super::screen::PromptLock;
use super::text::paint;
use super::tty;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::secret::redact;
use crate::system::signal;

const PROMPT: &str = "> ";
const HISTORY_LINES: usize = 1000;

pub enum Typed {
    Line(String),
    CtrlC,
    End,
}

type LineEditor = rustyline::Editor<Commands, DefaultHistory>;

pub struct Editor {
    /// Moved to a thread while a line is read, so that servers are still answered.
    lines: Option<LineEditor>,
    history: Option<PathBuf>,
}

impl Editor {
    /// `history` is the file that keeps typed lines from one chat to the next.
    pub fn new(commands: Vec<&'static str>, history: Option<PathBuf>) -> Result<Self> {
        let mut lines = editor().context(Kind::Usage, || "cannot use the terminal".into())?;
        lines.set_helper(Some(Commands(commands)));
        lines.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        if let Some(file) = &history {
            // There is none before the first chat.
            let _ = lines.load_history(file);
        }
        Ok(Self {
            lines: Some(lines),
            history,
        })
    }

    /// After SIGTERM or SIGHUP, which end a chat, it gives `Kind::Interrupted`.
    pub async fn read(&mut self) -> Result<Typed> {
        signal::forget_ctrl_c();
        tokio::select! {
            biased;
            () = signal::terminated() => Err(Error::interrupted()),
            typed = self.read_line() => typed,
        }
    }

    async fn read_line(&mut self) -> Result<Typed> {
        let Some(mut lines) = self.lines.take() else {
            return Ok(Typed::End);
        };
        let _prompt = PromptLock::take().await;
        tty::save_for_editor();
        let history = self.history.clone();
        let (sender, receiver) = tokio::sync::oneshot::channel();
        // Not tokio's blocking pool, whose shutdown would wait for the line.
        std::thread::spawn(move || {
            let styled = paint(PROMPT).green().bold().to_string();
            let typed = lines.readline(&(PROMPT, styled));
            if let Ok(line) = &typed
                && let Ok(true) = lines.add_history_entry(redact(line))
                && let Some(file) = history
            {
                // A history that cannot be saved is no reason to stop a chat.
                let _ = lines.append_history(&file);
            }
            let _ = sender.send((lines, typed));
        });
        let (lines, typed) = receiver.await.map_err(|_| Error::interrupted())?;
        self.lines = Some(lines);
        match typed {
            Ok(line) => Ok(Typed::Line(line)),
            Err(ReadlineError::Interrupted | ReadlineError::Signal(_)) => Ok(Typed::CtrlC),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                Err(Error::new(Kind::Input, "what was typed is not UTF-8"))
            }
            Err(error) => Err(error).context(Kind::Usage, || "cannot read the terminal".into()),
        }
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        tty::restore();
    }
}

fn editor() -> rustyline::Result<LineEditor> {
    let config = Config::builder()
        .max_history_size(HISTORY_LINES)?
        .history_ignore_space(true)
        .completion_type(CompletionType::List)
        // The prompt stays out of a redirected stdout.
        .behavior(Behavior::PreferTerm);
    LineEditor::with_config(config.build())
}

struct Commands(Vec<&'static str>);

impl Completer for Commands {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..cursor];
        if typed.contains(' ') {
            return FilenameCompleter::new().complete_path(line, cursor);
        }
        let fitting = self.0.iter().filter(|name| name.starts_with(typed));
        let pair = |name: &&str| Pair {
            display: name.to_string(),
            replacement: name.to_string(),
        };
        Ok((0, fitting.map(pair).collect()))
    }
}

impl Hinter for Commands {
    type Hint = String;
}

impl Highlighter for Commands {}

impl Validator for Commands {}

impl Helper for Commands {}
