//! What a typed line means, and the commands that start with a slash.

use std::path::{Path, PathBuf};

use indicatif::HumanCount;

use super::{COMPACT, Conversation, session_table};
use crate::data::error::{Error, Kind, Result, nearest};
use crate::data::message::Attachment;
use crate::modes::attachments;
use crate::run::Session;
use crate::terminal::describe_usage;

const COMMANDS: [(&str, &str); 10] = [
    ("/help", "show this list"),
    ("/tools", "list the tools; /tools SERVER lists one server's"),
    ("/model", "show the model; /model NAME changes it"),
    ("/attach", "/attach FILE sends a file with the next message"),
    ("/paste", "send the clipboard with the next message"),
    ("/retry", "run the last turn again"),
    ("/compact", "replace the history with a summary"),
    ("/sessions", "list earlier chats"),
    ("/new", "start a new chat, with an empty state"),
    ("/usage", "show the tokens and cost so far"),
];

const KEYS: [(&str, &str); 4] = [
    ("Alt-Enter", "start another line of the same message"),
    ("Up, Ctrl-R", "bring back or search earlier lines"),
    ("Ctrl-C", "cancel the turn"),
    ("Ctrl-D", "leave, as quit, exit and 退出 do"),
];

pub fn names() -> Vec<&'static str> {
    COMMANDS.iter().map(|(name, _)| *name).collect()
}

pub enum Line<'a> {
    Empty,
    Quit,
    Command(&'a str, Option<&'a str>),
    Input(&'a str),
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a str) -> Self {
        let line = line.trim();
        let (first, rest) = match line.split_once(char::is_whitespace) {
            Some((first, rest)) => (first, Some(rest.trim_start())),
            None => (line, None),
        };
        let bare = line.strip_prefix('/').unwrap_or(line);
        let says = |word: &&str| bare.eq_ignore_ascii_case(word);
        // A lone `/word` is a mistyped command; "/tmp is full" and "/etc/hosts" are messages.
        let looks_like_command = bare != line && bare.chars().all(|c| c.is_ascii_alphabetic());
        if line.is_empty() {
            Self::Empty
        } else if ["quit", "exit", "退出"].iter().any(says) {
            Self::Quit
        } else if looks_like_command || names().contains(&first) {
            Self::Command(first, rest)
        } else {
            Self::Input(line)
        }
    }
}

/// One path as it stands, or several as a shell reads them, which is how a dropped file is typed.
fn typed_paths(text: Option<&str>) -> Result<Vec<PathBuf>> {
    let text = text.ok_or_else(|| Error::new(Kind::Usage, "/attach needs a file"))?;
    let at_home = |path: &str| match (path.strip_prefix("~/"), dirs::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => Path::new(path).to_owned(),
    };
    Ok(match shell_words::split(text) {
        Ok(words) if !at_home(text).exists() => words.iter().map(|word| at_home(word)).collect(),
        _ => vec![at_home(text)],
    })
}

impl Conversation {
    pub(super) async fn command(&mut self, name: &str, argument: Option<&str>) -> Result<()> {
        match name {
            "/help" => self.chat.terminal.list(COMMANDS.into_iter().chain(KEYS)),
            "/tools" => self.list_tools(argument).await?,
            "/model" => self.choose_model(argument)?,
            "/attach" => self.attach(attachments::gather(&typed_paths(argument)?, false)?),
            "/paste" => self.attach(attachments::gather(&[], true)?),
            "/retry" => self.retry().await?,
            COMPACT => self.turn(COMPACT).await?,
            "/sessions" => {
                let sessions = self.chat.host.store.sessions(20).await?;
                self.chat.terminal.tell(session_table(&sessions).trim_end());
            }
            "/new" => self.start_anew().await?,
            "/usage" => self.show_usage(),
            _ => {
                let hint = match nearest(name, names()) {
                    Some(meant) => format!("did you mean {meant}?"),
                    None => "/help lists the commands".to_owned(),
                };
                return Err(Error::new(Kind::Usage, format!("no command {name}")).with_hint(hint));
            }
        }
        Ok(())
    }

    async fn list_tools(&self, server: Option<&str>) -> Result<()> {
        let listing = self.chat.host.pool.tools(server);
        let (tools, terminal) = (self.unless_cancelled(listing).await??, &self.chat.terminal);
        if tools.is_empty() {
            terminal.tell("No tools.");
        }
        for tools in tools.chunk_by(|a, b| a.server == b.server) {
            terminal.tell(&tools[0].server);
            terminal.list(tools.iter().map(|tool| (&*tool.name, &*tool.description)));
        }
        Ok(())
    }

    fn choose_model(&self, name: Option<&str>) -> Result<()> {
        let (host, terminal) = (&self.chat.host, &self.chat.terminal);
        if let Some(name) = name {
            if let Some(meant) = host.models.misspelt(name) {
                return Err(
                    Error::new(Kind::Config, format!("`models` has no `{name}`"))
                        .with_hint(format!("did you mean `{meant}`?")),
                );
            }
            host.set_default_model(name)?;
        }
        let model = host.default_model()?;
        terminal.tell(&format!(
            "The model is {} ({}).",
            model.name, model.endpoint
        ));
        if let Some(terms) = model.terms() {
            terminal.tell(&terms);
        }
        let names = host.models.names();
        if name.is_none() && !names.is_empty() {
            terminal.tell(&format!("Configured: {}.", names.join(", ")));
        }
        Ok(())
    }

    fn attach(&mut self, attachments: Vec<Attachment>) {
        for name in attachments.iter().map(Attachment::name) {
            self.notice(&format!("Attached {name}, for your next message."));
        }
        self.chat.attachments.extend(attachments);
    }

    /// A named chat is left as it is, for `--session` to take up again.
    async fn start_anew(&mut self) -> Result<()> {
        (self.job, self.state) = self.chat.open(&Session::New).await?;
        self.job.save_state(&self.state).await?;
        self.chat.host.forget_approvals();
        self.chat.attachments.clear();
        self.chat.terminal.tell("Started a new chat.");
        Ok(())
    }

    fn show_usage(&self) {
        let spent = self.chat.host.spent();
        let (sent, received) = (
            HumanCount(spent.prompt_tokens),
            HumanCount(spent.completion_tokens),
        );
        let total = describe_usage(spent);
        self.chat
            .terminal
            .tell(&format!("{total} ({sent} sent, {received} received)"));
    }
}
