//! `--notify`: runs a script to tell a person what waits for them.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::Notify;

use super::event::Unattended;
use super::verdict::is_passing;
use crate::data::effect::timestamp;
use crate::data::error::Result;
use crate::data::ui::{Event, Ui};
use crate::host::{Host, Steering};
use crate::run::{Job, JobKind, Start};
use crate::script::LiveScript;
use crate::store::JobId;
use crate::terminal::Terminal;

/// In milliseconds, between two notices of one trigger.
const INTERVAL: i64 = 60_000;

pub struct Notifier {
    pub script: RefCell<LiveScript>,
    pub host: Arc<Host>,
    pub terminal: Arc<Terminal>,
    /// The address of the pages that can approve.
    pub site: Option<String>,
}

impl Notifier {
    /// `news` is told when a notice has been stored.
    pub async fn follow(&self, name: &str, job: JobId, news: &Notify) {
        loop {
            match self.tell_if_due(name, job).await {
                0 => news.notified().await,
                wait => tokio::time::sleep(Duration::from_millis(wait.unsigned_abs())).await,
            }
        }
    }

    /// Gives how many milliseconds must pass before the next notice, or 0 to wait for news.
    pub async fn tell_if_due(&self, name: &str, job: JobId) -> i64 {
        self.tell(name, job).await.unwrap_or_else(|error| {
            if !error.is_drain() {
                self.terminal.show(Event::Warning(&format!(
                    "{name}: the script of --notify did not finish"
                )));
                self.terminal.error(&error);
            }
            // A script that is wrong would only fail again, so it waits for the next notice.
            if is_passing(Some(&error), false) {
                INTERVAL
            } else {
                0
            }
        })
    }

    async fn tell(&self, name: &str, job: JobId) -> Result<i64> {
        let (store, now) = (&self.host.store, timestamp());
        let Some((notice, last)) = store.notice(job).await? else {
            return Ok(0);
        };
        if (last..last + INTERVAL).contains(&now) {
            return Ok(last + INTERVAL - now);
        }
        store.note_told(job, now, 0).await?;
        if let Some(Err(broken)) = self.script.borrow_mut().refresh() {
            self.terminal.error(&broken);
        }
        let script = self.script.borrow().current();
        let page = match notice.kind.as_str() {
            "halted" => format!("inbox?job={job}"),
            _ => format!("batch-{job}"),
        };
        let url = self.site.as_ref().map(|site| format!("{site}{page}"));
        let start = Start {
            input: json!({ "job": name, "kind": notice.kind, "message": notice.message, "count": notice.count, "url": url }),
            steering: Steering {
                ui: Some(Arc::new(Unattended(Arc::clone(&self.host.ui)))),
                ..Steering::default()
            },
            ..Start::default()
        };
        let run = Job::open(&self.host, JobKind::Serve, None, script.path()).await?;
        let error = run.run(&script, start).await.value.err();
        // A notice that was not told stays, unless it may have gone out.
        if error
            .as_ref()
            .is_none_or(|error| !error.listed_writes.is_empty())
        {
            store.note_told(job, now, notice.count).await?;
        }
        error.map_or(Ok(INTERVAL), Err)
    }
}
