//! Where a row's result goes: the output, the journal's list of rows, and `--reduce` or an eval.

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::Value;
use tokio::sync::mpsc;

use super::attempt::Attempt;
use super::output::{Record, RowError};
use crate::data::error::Result;
use crate::store::RunId;
use crate::store::batches::{Details, Place, RowEntry};

/// A row that is on its way to the output.
pub struct Pending {
    pub place: Place,
    pub content: Value,
    pub run: Option<RunId>,
    pub has_loose_cells: bool,
    /// It has run in this attempt, so the journal has all there is to know.
    pub was_started: bool,
    pub details: Option<Details>,
}

pub struct Results {
    attempt: Rc<Attempt>,
    records: RefCell<Option<mpsc::Sender<Record>>>,
    kept: RefCell<Vec<Record>>,
    unlisted: RefCell<Vec<RowEntry>>,
}

impl Results {
    pub fn new(attempt: Rc<Attempt>, records: mpsc::Sender<Record>) -> Self {
        Self {
            attempt,
            records: RefCell::new(Some(records)),
            kept: RefCell::default(),
            unlisted: RefCell::default(),
        }
    }

    /// Whether the output still takes rows. If not, it has its own error to tell.
    pub async fn add(&self, row: Pending, result: Result<Value>, warning: Option<String>) -> bool {
        let setting = &self.attempt.setting;
        if setting.journaled && !row.was_started {
            self.unlisted.borrow_mut().push(RowEntry {
                place: row.place,
                run: row.run,
                cells: (row.run.is_none() || row.has_loose_cells).then(|| row.content.clone()),
                error: result.as_ref().err().cloned(),
            });
        }
        let result = result.map_err(|error| RowError::new(&error, Some(row.place.line), row.run));
        let record = Record {
            details: row.details,
            ..Record::new(row.place.number, row.content, result, warning)
        };
        if setting.reduce.is_some() || setting.variant.is_some() {
            self.kept.borrow_mut().push(record.clone());
        }
        self.send(record).await
    }

    pub async fn send(&self, record: Record) -> bool {
        let records = self.records.borrow().clone();
        match records {
            Some(records) => records.send(record).await.is_ok(),
            None => false,
        }
    }

    /// Stores the rows that were not started.
    pub async fn list(&self) -> Result<()> {
        let rows = self.unlisted.take();
        if rows.is_empty() {
            return Ok(());
        }
        self.attempt
            .host()
            .store
            .list_rows(self.attempt.job.id, rows)
            .await
    }

    /// Tells the output that no more rows will come, and gives the records that were kept, in order.
    pub fn close(&self) -> Vec<Record> {
        self.records.take();
        let mut kept = self.kept.take();
        kept.sort_unstable_by_key(|record| record.row);
        kept
    }
}
