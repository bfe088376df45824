//! The output: one record a row, in the input's order, written on a thread of its own.

mod columns;
mod explode;
mod order;
mod record;
mod target;

use std::io::{BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::options::Writing;
use crate::data::error::{Context, Error, Kind, Result};
use crate::table::read::Layout;
use crate::table::write::{Format, JsonWriter, write_csv, write_xlsx};
use crate::terminal::Terminal;
use columns::{Order, Spool};
pub use explode::explode;
use order::InOrder;
pub use record::{Record, RowError};
use target::Destination;
pub use target::{Draft, Target};

const QUEUE: usize = 1024;
/// Records gather for this long, so that this thread is not woken for each.
const PAUSE: Duration = Duration::from_millis(2);

pub struct Output(oneshot::Receiver<Result<Option<Draft>>>);

impl Output {
    /// Takes records in any order, until the sender is dropped.
    pub fn start(
        target: &Target,
        layout: &Layout,
        writing: &Writing,
        terminal: &Arc<Terminal>,
    ) -> Result<(mpsc::Sender<Record>, Self)> {
        let mut destination = target.open(terminal)?;
        let (format, name, layout) = (target.format, target.name(), layout.clone());
        let writing = writing.clone();
        let (sender, mut records) = mpsc::channel(QUEUE);
        let (done, finished) = oneshot::channel();
        std::thread::spawn(move || {
            let written = write(&mut records, &mut destination, format, &layout, &writing);
            drop(records);
            let draft = match written.as_ref().err().and_then(reason_to_stop) {
                Some(reason) => Err(reason),
                None => written
                    .and_then(|warning| Ok(destination.finish(warning)?))
                    .context(Kind::Store, || format!("cannot write {name}")),
            };
            // Nobody waits if the command has ended.
            let _ = done.send(draft);
        });
        Ok((sender, Self(finished)))
    }

    /// The file that is to be moved into place, if there is one.
    pub async fn finish(self) -> Result<Option<Draft>> {
        self.0
            .await
            .context(Kind::Store, || "cannot write the output".to_owned())?
    }
}

/// A closed pipe is no failure of ours, nor is a wait for its reader that a signal or the budget ended.
fn reason_to_stop(error: &anyhow::Error) -> Option<Error> {
    error.chain().find_map(|cause| {
        let cause = cause.downcast_ref::<std::io::Error>()?;
        match cause.kind() {
            std::io::ErrorKind::BrokenPipe => Some(Error::interrupted()),
            _ => cause.get_ref()?.downcast_ref().cloned(),
        }
    })
}

/// Gives a warning, if `first_columns` names one that is not there.
fn write(
    records: &mut mpsc::Receiver<Record>,
    destination: &mut Destination,
    format: Format,
    layout: &Layout,
    writing: &Writing,
) -> anyhow::Result<Option<String>> {
    let mut out = BufWriter::with_capacity(64 << 10, destination);
    let (mut warnings, field) = (Vec::new(), writing.explode.as_deref());
    match format {
        Format::Jsonl | Format::Json => {
            let mut json = JsonWriter::new(&mut out, format == Format::Json)?;
            let shape = |record| explode::records(record, field);
            in_order(
                records,
                shape,
                &mut json,
                JsonWriter::add,
                JsonWriter::flush,
            )?;
            json.finish()?;
        }
        Format::Csv | Format::Tsv | Format::Xlsx => {
            // A file's text is too long for a cell, and its path leads to it.
            let is_kept = |name: &String| !layout.is_folder || name == "path" || name == "name";
            let shape = |mut record: Record| {
                if let Some(cells) = record.input.as_object_mut() {
                    cells.retain(|name, _| is_kept(name));
                }
                explode::records(record, field)
            };
            let mut columns = layout.columns.clone();
            columns.retain(is_kept);
            let mut spool = Spool::new(&columns)?;
            in_order(records, shape, &mut spool, Spool::add, |_| Ok(()))?;
            let rows = spool.into_table()?;
            let (order, unknown) = Order::of(&rows.header(), &writing.columns);
            warnings.extend(
                unknown
                    .iter()
                    .map(|name| format!("--columns: the output has no column `{name}`")),
            );
            let (header, rows) = (
                order.arrange(rows.header()),
                rows.map(|row| Ok(order.arrange(row?))),
            );
            match format {
                Format::Xlsx => write_xlsx(header, rows, &mut out)?,
                Format::Tsv => write_csv(header, rows, b'\t', layout.wants_bom, &mut out)?,
                _ => write_csv(header, rows, b',', layout.wants_bom, &mut out)?,
            }
        }
    }
    out.flush()?;
    Ok((!warnings.is_empty()).then(|| warnings.join("; ")))
}

/// Hands `put` each record that `shape` makes of a row's as a line of JSON, as soon as all before it
/// have come.
fn in_order<W>(
    records: &mut mpsc::Receiver<Record>,
    shape: impl Fn(Record) -> Vec<Record>,
    out: &mut W,
    put: impl Fn(&mut W, &[u8]) -> std::io::Result<()>,
    flush: impl Fn(&mut W) -> std::io::Result<()>,
) -> anyhow::Result<()> {
    let mut order = InOrder::default();
    let (mut arrived, mut line) = (Vec::new(), Vec::new());
    while records.blocking_recv_many(&mut arrived, QUEUE) > 0 {
        let few = arrived.len() < QUEUE / 4;
        for record in arrived.drain(..) {
            line.clear();
            let row = record.place.unwrap_or(record.row);
            for record in shape(record).iter().filter(|it| !it.is_left_out) {
                serde_json::to_writer(&mut line, record)?;
                line.push(b'\n');
            }
            order.add(row, &line, |lines| {
                let mut lines = lines.split_inclusive(|byte| *byte == b'\n');
                lines.try_for_each(|line| put(out, line))
            })?;
        }
        flush(out)?;
        if few && !records.is_closed() {
            std::thread::sleep(PAUSE);
        }
    }
    order.finish()
}
