//! Reads and prepares rows on a thread of their own, a bounded way ahead of the runs.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::shape::{Shape, Wants};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::store::batches::Duplicates;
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
    pub key: Digest,
    /// As it was read.
    pub content: Value,
    pub input: Result<Value>,
    /// This row's share of `BYTES_AHEAD`.
    pub room: Option<OwnedSemaphorePermit>,
}

pub struct Feed {
    pub layout: Layout,
    rows: mpsc::Receiver<Result<Row>>,
}

impl Feed {
    /// Fails if the file cannot be read, or lacks a column that is needed.
    pub async fn start(
        source: Source,
        wants: Wants,
        limit: Option<u64>,
        keyed: bool,
    ) -> Result<Self> {
        let (opened, layout) = oneshot::channel();
        let (sender, rows) = mpsc::channel(2 * CHUNK);
        std::thread::spawn(move || {
            let mut opened = Some(opened);
            let fed = source.read(&wants.required(), |layout, rows| {
                let mut sample = Vec::new();
                if layout.columns.is_empty() && !source.is_stream() {
                    sample = take_sample(rows)?;
                }
                let shape = Shape::new(&wants, &source, &layout, &sample)?;
                if let Some(opened) = opened.take() {
                    // Nobody waits if the command has ended.
                    let _ = opened.send(Ok(layout));
                }
                let rows = sample.into_iter().map(Ok).chain(rows);
                let numbered = (1..=limit.unwrap_or(u64::MAX)).zip(rows);
                send_rows(numbered, &shape, keyed, &sender)
            });
            match (fed, opened) {
                (Ok(()), _) => {}
                (Err(error), Some(opened)) => drop(opened.send(Err(error))),
                (Err(error), None) => drop(sender.blocking_send(Err(error))),
            }
        });
        let lost = || Error::new(Kind::Input, "the input could not be read");
        let layout = layout.await.map_err(|_| lost())??;
        Ok(Self { layout, rows })
    }

    /// The rows that are ready: at least one, or none at the end.
    pub async fn next_chunk(&mut self) -> Result<Vec<Row>> {
        let mut chunk = Vec::new();
        self.rows.recv_many(&mut chunk, CHUNK).await;
        chunk.into_iter().collect()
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
    sender: &mpsc::Sender<Result<Row>>,
) -> Result<()> {
    let duplicates = keyed.then(Duplicates::new).transpose()?;
    let ahead = Arc::new(Semaphore::new(BYTES_AHEAD));
    for (number, raw) in rows {
        let raw = raw?;
        let mut key = Digest::default();
        if let Some(duplicates) = &duplicates {
            let hash = Digest::of_json(&raw.content);
            key = hash.and(&duplicates.count(hash)?.to_le_bytes());
        }
        let input = match raw.fault {
            Some(fault) => Err(fault),
            None => shape.input(&raw.content),
        };
        let share = raw.bytes.min(read::MAX_ROW_BYTES) as u32;
        let row = Row {
            number,
            line: raw.line,
            key,
            content: raw.content,
            input: input.map_err(|mut error| {
                error.message = format!("line {}: {}", raw.line, error.message);
                error
            }),
            room: futures::executor::block_on(ahead.clone().acquire_many_owned(share)).ok(),
        };
        if sender.blocking_send(Ok(row)).is_err() {
            break;
        }
    }
    Ok(())
}
