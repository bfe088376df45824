//! Reads and prepares rows on a thread of their own, a bounded way ahead of the runs.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::key::{self, Key};
use super::shape::{Requirements, Shape};
use crate::data::digest::Digest;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::message::Attachment;
use crate::store::RunId;
use crate::store::batches::{Details, Duplicates, Place};
use crate::table::read::{self, Layout, RawRow, Rows, Source};

/// Rows are looked up in the journal this many at a time.
const CHUNK: usize = 256;
const BYTES_AHEAD: usize = 2 * read::MAX_ROW_BYTES;
/// In a file with no header, a field that none of this many rows has is taken to be missing.
const SAMPLE: usize = 100;

/// A row, all the way from the input to the output.
#[derive(Serialize, Deserialize)]
pub struct Row {
    pub place: Place,
    /// As they were read.
    pub cells: Value,
    /// Of its cells, or of its file's bytes. It is taken before `--input` and the schema apply, so
    /// that a row keeps its journal when those are edited.
    pub hash: Digest,
    /// The key of the first row that has that hash, when rows are known by their content.
    pub content: Digest,
    pub key: Digest,
    pub is_file: bool,
    pub is_malformed: bool,
    /// `hash` does not cover all of `cells`, which its run may therefore have otherwise.
    pub has_loose_cells: bool,
    pub input: Result<Value>,
    pub attachments: Vec<Attachment>,
    /// This row's share of `BYTES_AHEAD`.
    #[serde(skip)]
    pub memory: Option<OwnedSemaphorePermit>,
    pub run: Option<RunId>,
    /// It has run in this start, so the journal has all there is to know of it.
    pub was_started: bool,
    pub details: Option<Details>,
}

pub struct Feed {
    pub layout: Layout,
    rows: mpsc::Receiver<Result<Row>>,
    /// Rows of a pipe that have been looked at and put back, a chunk a line.
    put_back: Option<BufReader<File>>,
    requirements: Arc<Requirements>,
    key: Option<Key>,
    limit: Option<u64>,
}

impl Feed {
    /// Fails if the file cannot be read, or lacks a column that is needed. With no `key`, the rows
    /// have no hashes.
    pub async fn start(
        source: &Source,
        requirements: Arc<Requirements>,
        key: Option<Key>,
        limit: Option<u64>,
    ) -> Result<Self> {
        let (source, kept) = (source.clone(), (requirements.clone(), key.clone()));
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
                if let Some(opened) = opened.take() {
                    // Nobody waits if the command has ended.
                    let _ = opened.send(Ok(layout));
                }
                let rows = sample.into_iter().map(Ok).chain(rows);
                let numbered = (1..=limit.unwrap_or(u64::MAX)).zip(rows);
                send_rows(numbered, &shape, key.as_ref(), &sender)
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
            put_back: None,
            requirements: kept.0,
            key: kept.1,
            limit,
        })
    }

    /// The same rows from their start, for a source that is no stream.
    pub async fn again(&self, source: &Source) -> Result<Self> {
        Self::start(
            source,
            self.requirements.clone(),
            self.key.clone(),
            self.limit,
        )
        .await
    }

    /// Gives `rows`, which were read from the same input, each with its size in bytes.
    pub fn with_rows(
        &self,
        rows: impl Iterator<Item = Result<(Row, usize)>> + Send + 'static,
    ) -> Self {
        let (sender, receiver) = mpsc::channel(2 * CHUNK);
        std::thread::spawn(move || {
            let ahead = Arc::new(Semaphore::new(BYTES_AHEAD));
            let mut rows = rows.map(|read| {
                let (row, bytes) = read?;
                let memory = wait_for_room(&ahead, bytes);
                Ok(Row { memory, ..row })
            });
            rows.all(|row| sender.blocking_send(row).is_ok())
        });
        Self {
            layout: self.layout.clone(),
            rows: receiver,
            put_back: None,
            requirements: self.requirements.clone(),
            key: self.key.clone(),
            limit: self.limit,
        }
    }

    /// As [`Self::again`], and past any limit.
    pub async fn whole(&self, source: &Source, key: &Key) -> Result<Self> {
        Self::start(source, self.requirements.clone(), Some(key.clone()), None).await
    }

    /// The rows that are ready: at least one, or none at the end.
    pub async fn next_chunk(&mut self) -> Result<Vec<Row>> {
        let mut line = String::new();
        if let Some(file) = &mut self.put_back
            && file.read_line(&mut line).context(Kind::File, cannot_keep)? > 0
        {
            return serde_json::from_str(&line).context(Kind::File, cannot_keep);
        }
        let mut chunk = Vec::new();
        self.rows.recv_many(&mut chunk, CHUNK).await;
        chunk.into_iter().collect()
    }

    /// Keeps the latest chunk, to give it again after [`Self::rewind`].
    pub fn put_back(&mut self, chunk: &[Row]) -> Result<()> {
        let file = match &mut self.put_back {
            Some(file) => file,
            none => none.insert(BufReader::new(
                tempfile::tempfile().context(Kind::File, cannot_keep)?,
            )),
        };
        let line = serde_json::to_string(chunk).context(Kind::File, cannot_keep)? + "\n";
        file.get_mut()
            .write_all(line.as_bytes())
            .context(Kind::File, cannot_keep)
    }

    pub fn rewind(&mut self) -> Result<()> {
        self.put_back
            .as_mut()
            .map_or(Ok(()), Seek::rewind)
            .context(Kind::File, cannot_keep)
    }
}

pub fn cannot_keep() -> String {
    "cannot keep the rows in the temporary folder".to_owned()
}

fn wait_for_room(ahead: &Arc<Semaphore>, bytes: usize) -> Option<OwnedSemaphorePermit> {
    let share = bytes.min(read::MAX_ROW_BYTES) as u32;
    futures::executor::block_on(ahead.clone().acquire_many_owned(share)).ok()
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
    key: Option<&Key>,
    sender: &mpsc::Sender<Result<Row>>,
) -> Result<()> {
    let duplicates = key.map(|_| Duplicates::new()).transpose()?;
    let ahead = Arc::new(Semaphore::new(BYTES_AHEAD));
    for (number, raw) in rows {
        let raw = raw?;
        let (file_hash, attachments) = raw.file.unzip();
        let visible = shape.requirements.visible(&raw.content);
        let has_loose_cells = file_hash.is_some() || matches!(visible, Ok(Cow::Owned(_)));
        let of_cells = || Digest::of_content(visible.as_deref().unwrap_or(&raw.content));
        let hash = key
            .map(|_| file_hash.unwrap_or_else(of_cells))
            .unwrap_or_default();
        let is_malformed = raw.fault.is_some();
        let input = match raw.fault {
            Some(fault) => Err(fault),
            None => visible.and_then(|visible| shape.input(&visible)),
        };
        let mut row = Row {
            place: Place {
                number,
                line: raw.line,
            },
            cells: raw.content,
            hash,
            content: hash.and(&0_i64.to_le_bytes()),
            key: Digest::default(),
            is_file: file_hash.is_some(),
            is_malformed,
            has_loose_cells,
            input: input.map_err(|mut error| {
                if file_hash.is_none() {
                    error.message = format!("line {}: {}", raw.line, error.message);
                }
                error
            }),
            attachments: attachments.unwrap_or_default(),
            memory: wait_for_room(&ahead, raw.bytes),
            run: None,
            was_started: false,
            details: None,
        };
        if let Some((key, duplicates)) = key.zip(duplicates.as_ref()) {
            row.key = key_of(&row, key, duplicates)?;
        }
        if sender.blocking_send(Ok(row)).is_err() {
            break;
        }
    }
    Ok(())
}

/// Identical rows are told apart by how many came before. Two with the same cell in a key's column
/// are an error.
fn key_of(row: &Row, key: &Key, duplicates: &Duplicates) -> Result<Digest> {
    let Place { number, line } = row.place;
    let has_cells = row.is_file || !row.is_malformed;
    let own = key.of(&row.cells, row.content).filter(|_| has_cells);
    let (before, first) = duplicates.count(own.unwrap_or(row.content), number)?;
    match (key, own) {
        (Key::Column(column), _) if has_cells && (own.is_none() || before > 0) => Err(key::fault(
            column,
            &row.cells,
            number,
            line,
            own.and(Some(first)),
        )),
        (_, Some(own)) if before == 0 => Ok(own),
        _ => Ok(row.hash.and(&before.to_le_bytes())),
    }
}
