//! A chat's lines, from a person or from a pipe.

use std::io::{self, BufRead, IsTerminal, Read};

use tokio::sync::mpsc;

use super::commands;
use crate::data::error::{Context, Error, Kind, Result};
use crate::system::content::{MAX_BYTES, too_large};
use crate::system::home;
use crate::terminal::{Editor, Typed};

pub enum Lines {
    Typed(Box<Editor>),
    Piped(mpsc::Receiver<Result<String>>),
}

impl Lines {
    pub fn open(keep_history: bool) -> Result<Self> {
        if io::stdin().is_terminal() {
            let history = || Ok(home::create_private(home::path()?)?.join("history"));
            let history: Result<_> = keep_history.then(history).transpose();
            let editor = Editor::new(commands::names(), history?)?;
            return Ok(Self::Typed(Box::new(editor)));
        }
        let (sender, receiver) = mpsc::channel(1);
        // Not tokio's blocking pool, whose shutdown would wait for a pipe that stays open.
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_line().transpose())
                .try_for_each(|line| sender.blocking_send(line))
        });
        Ok(Self::Piped(receiver))
    }

    pub fn are_typed(&self) -> bool {
        matches!(self, Self::Typed(_))
    }

    /// After a `Kind::Input` error there may be more lines; after any other there are none.
    pub async fn next(&mut self) -> Result<Typed> {
        match self {
            Self::Typed(editor) => editor.read().await,
            Self::Piped(lines) => Ok(lines
                .recv()
                .await
                .transpose()?
                .map_or(Typed::End, Typed::Line)),
        }
    }
}

fn read_line() -> Result<Option<String>> {
    let mut line = Vec::new();
    let read = io::stdin()
        .lock()
        .take(MAX_BYTES + 1)
        .read_until(b'\n', &mut line);
    match read.context(Kind::Usage, || "cannot read stdin".into())? as u64 {
        0 => Ok(None),
        length if length > MAX_BYTES => Err(too_large("a line of stdin")),
        // As in UTF-16, which would pass for UTF-8 after its first line.
        _ if line.contains(&0) => Err(Error::new(Kind::Usage, "stdin is not UTF-8 text")),
        _ => {
            let line = str::from_utf8(&line)
                .context(Kind::Input, || "a line of stdin is not UTF-8".into())?;
            Ok(Some(line.trim_start_matches('\u{feff}').to_owned()))
        }
    }
}
