//! `runs BATCH -o FILE`: a batch's output, from the journal alone.

use std::path::Path;
use std::sync::Arc;

use super::identity;
use super::invocation::rows;
use super::open_batch::State;
use super::options::Writing;
use super::output::{Output, Record, RowError, Target};
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::store::batches::{ListedRow, RowFilter};
use crate::store::{JobId, Status, Store};
use crate::table::read::Layout;
use crate::terminal::Terminal;

const ROWS_AT_ONCE: usize = 256;

pub async fn export(
    job: JobId,
    path: &Path,
    writing: &Writing,
    store: &Store,
    terminal: &Arc<Terminal>,
) -> Result<()> {
    let state = State::load(job, store).await?.unwrap_or_default();
    let mut filter = RowFilter {
        count: ROWS_AT_ONCE,
        ..RowFilter::default()
    };
    let mut chunk = store.batch_rows(job, filter.clone()).await?;
    if chunk.is_empty() {
        return Err(Error::new(
            Kind::Usage,
            format!("the journal has no rows of {}", identity::label(job, None)),
        ));
    }
    let target = Target::new(Some(path), writing)?;
    let replaced = target.existing_hash().await?;
    let layout = Layout {
        columns: state.columns.clone(),
        wants_bom: state.wants_bom,
        is_folder: state.is_folder,
        ..Layout::default()
    };
    let (records, output) = Output::start(&target, &layout, writing, terminal)?;
    let (mut written, mut lost) = (0, None);
    'rows: while !chunk.is_empty() {
        for row in chunk {
            lost = lost.or(Error::if_secret_is_gone(&row.value).err());
            let absent = (filter.from.max(1)..row.number).map(Record::left_out);
            filter.from = row.number + 1;
            for record in absent.chain([record(row, writing.details)]) {
                if records.send(record).await.is_err() {
                    break 'rows;
                }
            }
            written += 1;
        }
        chunk = store.batch_rows(job, filter.clone()).await?;
    }
    drop(records);
    let draft = output.finish().await?;
    if let Some(mut error) = lost {
        error.kind = Kind::Config;
        return Err(error.with_hint(
            "run this where the batch's configuration is found, or name that with --config",
        ));
    }
    if let Some(draft) = draft {
        if replaced.is_some_and(|hash| hash != draft.hash && !state.outputs.contains(&hash)) {
            let message = format!(
                "{} exists, and is not this batch's own output",
                target.name()
            );
            return Err(Error::new(Kind::Usage, message)
                .with_hint("move or delete it, or name another file"));
        }
        draft
            .warning
            .iter()
            .for_each(|warning| terminal.show(Event::Warning(warning)));
        draft.publish()?;
    }
    if store
        .batch(job)
        .await?
        .is_some_and(|batch| batch.status != Status::Done)
    {
        let warning = format!(
            "the batch is not finished, so this has only the {} that it has come to",
            rows(written)
        );
        terminal.show(Event::Warning(&warning));
    }
    Ok(())
}

fn record(row: ListedRow, has_details: bool) -> Record {
    let error = match row.outcome.as_str() {
        "running" | "crashed" | "unfinished" | "waiting" => Some(Error::interrupted()),
        _ => row.error,
    };
    let servers_down = (row.met_outage && error.is_none()).then_some(&[][..]);
    let result = error.map_or(Ok(row.value), |error| {
        Err(RowError::new(&error, row.line, row.details.run))
    });
    Record {
        details: has_details.then_some(row.details),
        ..Record::new(row.number, row.input, result, servers_down)
    }
}
