//! The output: one record a row, in the input's order, written on a thread of its own.

mod columns;
mod order;
mod sheet;
mod target;

use std::io::{BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::data::error::{Context, Error, Kind, Result};
use crate::store::RunId;
use crate::table::read::Layout;
use crate::terminal::Terminal;
use columns::Spool;
use order::InOrder;
use target::Destination;
pub use target::{Draft, Target};

const QUEUE: usize = 1024;
/// Records gather for this long, so that this thread is not woken for each.
const PAUSE: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Jsonl,
    Json,
    Csv,
    Tsv,
    Xlsx,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    row: u64,
    input: Value,
    value: Value,
    error: Option<Fault>,
}

impl Record {
    pub fn new(row: u64, input: Value, result: Result<Value, Fault>) -> Self {
        let (value, error) = match result {
            Ok(value) => (value, None),
            Err(fault) => (Value::Null, Some(fault)),
        };
        Self {
            row,
            input,
            value,
            error,
        }
    }
}

/// Why a row has no value.
#[derive(Serialize, Deserialize)]
pub struct Fault {
    kind: Kind,
    message: String,
    /// Where the row starts in the input.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    /// What `mcp-run resume` takes, for a halted row.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<RunId>,
}

impl Fault {
    pub fn new(error: &Error, line: u64, run: Option<RunId>) -> Self {
        Self {
            kind: error.kind,
            message: crate::data::secret::redact(&error.message).into_owned(),
            line: Some(line),
            run: run.filter(|_| error.kind == Kind::Halted),
        }
    }

    pub fn not_run() -> Self {
        Self {
            kind: Kind::Interrupted,
            message: "not run: the batch stopped before this row was done".to_owned(),
            line: None,
            run: None,
        }
    }

    fn describe(&self) -> String {
        match self.run {
            Some(run) => format!("halted (mcp-run resume {run}): {}", self.message),
            None => self.message.clone(),
        }
    }
}

pub struct Output(oneshot::Receiver<Result<Option<Draft>>>);

impl Output {
    /// Takes records in any order, until the sender is dropped.
    pub fn start(
        target: &Target,
        layout: &Layout,
        terminal: &Arc<Terminal>,
    ) -> Result<(mpsc::Sender<Record>, Self)> {
        let mut destination = target.open(terminal)?;
        let (format, name, layout) = (target.format, target.name(), layout.clone());
        let (sender, mut records) = mpsc::channel(QUEUE);
        let (done, finished) = oneshot::channel();
        std::thread::spawn(move || {
            let written = write(&mut records, &mut destination, format, &layout);
            drop(records);
            let draft = match written {
                Err(error) if is_closed_pipe(&error) => Err(Error::interrupted()),
                written => written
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

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}

/// Gives a warning, if the format could not hold everything.
fn write(
    records: &mut mpsc::Receiver<Record>,
    destination: &mut Destination,
    format: Format,
    layout: &Layout,
) -> anyhow::Result<Option<String>> {
    let mut out = BufWriter::with_capacity(64 << 10, destination);
    let mut warning = None;
    match format {
        Format::Jsonl => in_order(records, &mut out, |out, line| out.write_all(line))?,
        Format::Json => {
            let mut before = "";
            out.write_all(b"[")?;
            in_order(records, &mut out, |out, line| {
                writeln!(out, "{}", std::mem::replace(&mut before, ","))?;
                out.write_all(line.trim_ascii_end())
            })?;
            out.write_all(b"\n]\n")?;
        }
        Format::Csv | Format::Tsv | Format::Xlsx => {
            let mut spool = Spool::new(&layout.columns)?;
            in_order(records, &mut std::io::sink(), |_, line| spool.add(line))?;
            let table = spool.into_table()?;
            match format {
                Format::Xlsx => warning = sheet::write_xlsx(table, &mut out)?,
                Format::Tsv => sheet::write_csv(table, b'\t', layout.wants_bom, &mut out)?,
                _ => sheet::write_csv(table, b',', layout.wants_bom, &mut out)?,
            }
        }
    }
    out.flush()?;
    Ok(warning)
}

/// Hands `put` each record as a line of JSON, as soon as all before it have come.
fn in_order<W: Write>(
    records: &mut mpsc::Receiver<Record>,
    out: &mut W,
    mut put: impl FnMut(&mut W, &[u8]) -> std::io::Result<()>,
) -> anyhow::Result<()> {
    let mut order = InOrder::default();
    let (mut arrived, mut line) = (Vec::new(), Vec::new());
    while records.blocking_recv_many(&mut arrived, QUEUE) > 0 {
        let few = arrived.len() < QUEUE / 4;
        for record in arrived.drain(..) {
            line.clear();
            serde_json::to_writer(&mut line, &record)?;
            line.push(b'\n');
            order.add(record.row, &line, |line| put(out, line))?;
        }
        out.flush()?;
        if few && !records.is_closed() {
            std::thread::sleep(PAUSE);
        }
    }
    order.finish()
}
