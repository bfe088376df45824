//! What the command gives a batch to work with.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::Runner;
use crate::data::ui::{Event, Question, Ui, yes_or_no};
use crate::host::{Cascade, GivenAnswer, Host};
use crate::script::Script;
use crate::store::{JobId, RunId};
use crate::table::read::Source;
use crate::terminal::Terminal;

#[derive(Clone)]
pub struct Invocation {
    pub script: Script,
    pub reduce: Option<Script>,
    pub host: Arc<Host>,
    pub terminal: Arc<Terminal>,
    pub runner: Rc<dyn Runner>,
    /// `--fresh`, for the whole batch.
    pub fresh: bool,
    /// `--fresh`, for the rows of `--rows` alone.
    pub fresh_rows: bool,
    pub journaled: bool,
    pub quiet: bool,
    pub resume: Option<Resume>,
    pub variant: Option<Variant>,
    /// For `--cheap`.
    pub cascade: Option<Arc<Cascade>>,
}

/// What makes a batch one of an eval's.
#[derive(Clone)]
pub struct Variant {
    pub eval: JobId,
    pub name: String,
    /// In place of the command's file, so that all variants read the same rows.
    pub source: Source,
    pub vars: Arc<Value>,
    /// The column that the script must not see.
    pub hidden: Option<String>,
    /// The batches whose reads it shares.
    pub siblings: Vec<JobId>,
    /// Those of them whose model calls it shares too.
    pub same_repeat: Vec<JobId>,
}

/// What `mcp-run resume` asks of a batch.
#[derive(Clone)]
pub struct Resume {
    pub batch: JobId,
    /// The rows that it names. They run even if they are done.
    pub rows: HashMap<RunId, Decision>,
    /// No other row runs, and the batch's own command stays as it was.
    pub only_these: bool,
    /// It gives `--set`, a model or servers, which then hold for this command alone.
    pub changes_setup: bool,
    /// It runs no row, and cancels what the batch has with a provider.
    pub cancels: bool,
}

/// What the user has said of one row, and of no other.
#[derive(Clone, Default)]
pub struct Decision {
    pub answer: Option<GivenAnswer>,
    pub repeat_writes: bool,
    pub fresh: bool,
}

impl Invocation {
    pub fn warn(&self, warning: &str) {
        self.terminal.show(Event::Warning(warning));
    }

    pub fn notice(&self, notice: &str) {
        self.terminal.show(Event::Notice(notice));
    }

    /// With nobody there, the answer is no.
    pub async fn confirm(&self, question: &str) -> bool {
        if self.host.settings.estimates || !self.terminal.can_ask() {
            return false;
        }
        let answer = self.terminal.ask(Question::Confirm(question)).await;
        answer.as_deref().and_then(yes_or_no) == Some(true)
    }

    pub fn runs_only_resumed_rows(&self) -> bool {
        self.resume.as_ref().is_some_and(|resume| resume.only_these)
    }
}

/// Such as "1 row" or "1,204 rows".
pub fn rows(count: u64) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} row{ending}", indicatif::HumanCount(count))
}
