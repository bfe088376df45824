//! Reads and prepares rows on a thread of their own, a bounded way ahead of the runs.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::shape::{Requirements, Shape};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Attachment;
use crate::data::secret;
use crate::store::batches::{Duplicates, RowKey};
use crate::table::read::{self, Layout, RawRow, Rows, Source};

/// Rows are looked up in the journal this many at a time.
const CHUNK: usize = 256;
const BYTES_AHEAD: usize = 2 * read::MAX_ROW_BYTES;
/// In a file with no header, a field that none of this many rows has is taken to be missing.
const SAMPLE: usize = 100;

pub struct Row {
    /// Counted from 1, without empty rows.
    pub number: u64,
    pub line: u64,
    /// The content's hash with its duplicate number. It is taken before `--input` and the schema
    /// apply, so that a row keeps its journal when they are edited.
    key: Digest,
    /// How many rows before it have the same content.
    duplicate: i64,
    /// Formats 1 and 2 read each line break in its cells as a line feed.
    is_delimited: bool,
    /// As it was read.
    pub content: Value,
    pub is_malformed: bool,
    /// Its key does not cover all of `content`, which its run may therefore have otherwise.
    pub has_loose_cells: bool,
    pub input: Result<Value>,
    pub attachments: Vec<Attachment>,
    /// This row's share of `BYTES_AHEAD`.
    pub memory: Option<OwnedSemaphorePermit>,
}

impl Row {
    pub fn key(&self) -> RowKey {
        RowKey {
            current: self.key,
            former: None,
        }
    }

    pub fn key_with_former(&self) -> RowKey {
        let mut content = Cow::Borrowed(&self.content);
        if self.is_delimited {
            secret::rewrite(content.to_mut(), |cell| {
                cell.replace("\r\n", "\n").replace('\r', "\n").into()
            });
        }
        let former = Digest::of_json(&content).and(&self.duplicate.to_le_bytes());
        RowKey {
            current: self.key,
            former: Some(former).filter(|former| *former != self.key),
        }
    }
}

pub struct Feed {
    pub layout: Layout,
    rows: mpsc::Receiver<Result<Row>>,
    peeked: Vec<Row>,
    requirements: Arc<Requirements>,
    limit: Option<u64>,
}

impl Feed {
    /// Fails if the file cannot be read, or lacks a column that is needed.
    pub async fn start(
        source: &Source,
        requirements: &Arc<Requirements>,
        limit: Option<u64>,
        keyed: bool,
    ) -> Result<Self> {
        let (source, kept, requirements) = (
            source.clone(),
            Arc::clone(requirements),
            Arc::clone(requirements),
        );
        let (opened, layout) = oneshot::channel();
        let (sender, rows) = mpsc::channel(2 * CHUNK);
        std::thread::spawn(move || {
            let mut opened = Some(opened);
            let fed = source.read(&requirements.required(), |layout, rows| {
                let mut sample = Vec::new();
                if layout.columns.is_empty() && source.file.is_some() {
                    sample = take_sample(rows)?;
                }
                let shape = Shape::new(&requirements, &source, &layout, &sample)?;
                let is_delimited = layout.separator.is_some();
                if let Some(opened) = opened.take() {
                    // Nobody waits if the command has ended.
                    let _ = opened.send(Ok(layout));
                }
                let rows = sample.into_iter().map(Ok).chain(rows);
                let numbered = (1..=limit.unwrap_or(u64::MAX)).zip(rows);
                send_rows(numbered, &shape, keyed, is_delimited, &sender)
            });
            match (fed, opened) {
                (Ok(()), _) => {}
                (Err(error), Some(opened)) => drop(opened.send(Err(error))),
                (Err(error), None) => drop(sender.blocking_send(Err(error))),
            }
        });
        let lost = || Error::new(Kind::Input, "the input could not be read");
        let layout = layout.await.map_err(|_| lost())??;
        Ok(Self {
            layout,
            rows,
            peeked: Vec::new(),
            requirements: kept,
            limit,
        })
    }

    /// The same rows from their start, for a source that is no stream.
    pub async fn again(&self, source: &Source) -> Result<Self> {
        Self::start(source, &self.requirements, self.limit, true).await
    }

    /// The rows that are ready: at least one, or none at the end.
    pub async fn next_chunk(&mut self) -> Result<Vec<Row>> {
        if !self.peeked.is_empty() {
            return Ok(std::mem::take(&mut self.peeked));
        }
        let mut chunk = Vec::new();
        self.rows.recv_many(&mut chunk, CHUNK).await;
        chunk.into_iter().collect()
    }

    /// The rows that [`Self::next_chunk`] will give.
    pub async fn peek(&mut self) -> Result<&[Row]> {
        self.peeked = self.next_chunk().await?;
        Ok(&self.peeked)
    }
}

fn take_sample(rows: Rows<'_>) -> Result<Vec<RawRow>> {
    let (mut sample, mut bytes) = (Vec::new(), 0);
    while sample.len() < SAMPLE && bytes < read::MAX_ROW_BYTES {
        let Some(row) = rows.next().transpose()? else {
            break;
        };
        bytes += row.bytes;
        sample.push(row);
    }
    Ok(sample)
}

fn send_rows(
    rows: impl Iterator<Item = (u64, Result<RawRow>)>,
    shape: &Shape,
    keyed: bool,
    is_delimited: bool,
    sender: &mpsc::Sender<Result<Row>>,
) -> Result<()> {
    let duplicates = keyed.then(Duplicates::new).transpose()?;
    let ahead = Arc::new(Semaphore::new(BYTES_AHEAD));
    for (number, raw) in rows {
        let raw = raw?;
        let (file_hash, attachments) = raw.file.unzip();
        let (mut key, mut duplicate) = (Digest::default(), 0);
        let visible = shape.requirements.visible(&raw.content);
        let has_loose_cells = file_hash.is_some() || matches!(visible, Ok(Cow::Owned(_)));
        if let Some(duplicates) = &duplicates {
            let hash = file_hash
                .unwrap_or_else(|| Digest::of_content(visible.as_deref().unwrap_or(&raw.content)));
            duplicate = duplicates.count(hash)?;
            key = hash.and(&duplicate.to_le_bytes());
        }
        let is_malformed = raw.fault.is_some();
        let input = match raw.fault {
            Some(fault) => Err(fault),
            None => visible.and_then(|visible| shape.input(&visible)),
        };
        let share = raw.bytes.min(read::MAX_ROW_BYTES) as u32;
        let row = Row {
            number,
            line: raw.line,
            key,
            duplicate,
            is_delimited,
            is_malformed,
            has_loose_cells,
            content: raw.content,
            input: input.map_err(|mut error| {
                if file_hash.is_none() {
                    error.message = format!("line {}: {}", raw.line, error.message);
                }
                error
            }),
            attachments: attachments.unwrap_or_default(),
            memory: futures::executor::block_on(ahead.clone().acquire_many_owned(share)).ok(),
        };
        if sender.blocking_send(Ok(row)).is_err() {
            break;
        }
    }
    Ok(())
}
