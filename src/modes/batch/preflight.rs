//! All that comes before the first row: the batch is found and held, and its output and its input
//! are checked.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::feed::Feed;
use super::invocation::rows;
use super::key::Key;
use super::open_batch::State;
use super::output::Target;
use super::shape::Requirements;
use super::survey::Survey;
use super::{Common, Invocation, OpenBatch, Options, cheap, identity};
use crate::data::error::{Error, Kind, Result};
use crate::run::JobKind;
use crate::script::Script;
use crate::store::batches::{KnownJob, Paths};
use crate::table::read::{Layout, Source};

const SILENT_PIPE: Duration = Duration::from_secs(3);

/// A batch that may begin.
pub struct Ready {
    pub batch: OpenBatch,
    pub paths: Paths,
    pub key: Key,
    pub source: Source,
    pub feed: Feed,
    pub target: Target,
    /// The hash of the file that the output will replace.
    pub replaced: Option<String>,
}

pub async fn prepare(options: &Options, invocation: &Invocation) -> Result<Ready> {
    let (common, script) = (&options.common, &invocation.script);
    let variant = invocation.variant.as_ref();
    let mut source = match variant {
        Some(variant) => variant.source.clone(),
        None => Source::new(&common.file, common.reading.clone())?,
    };
    let target = Target::new(options.output.as_deref(), &options.writing)?;
    target.refuse_to_overwrite(&source)?;
    let grants = invocation.host.grants();
    source.readable = grants.readable();
    let scripts = invocation.reduce.iter().chain([script]);
    grants.protect(scripts.flat_map(|it| it.paths()).chain(source.protected()));
    let hidden = variant.and_then(|variant| variant.hidden.clone());
    let requirements = Requirements::new(script.input_schema(), common.input.as_deref(), hidden)?;
    let key = match variant {
        Some(_) => Key::Content,
        None => Key::new(options.key.as_deref(), source.is_folder, script.path()),
    };
    let paths = identity::paths(script.path(), &source, Some(target.identity()));
    let all = match invocation.journaled && variant.is_none() {
        true => invocation.host.store.known_jobs(JobKind::Batch).await?,
        false => Vec::new(),
    };
    let batch = open(&paths, &all, options, invocation).await?;

    let checked = async {
        let replaced = target.existing_hash().await?;
        if let Some(hash) = &replaced {
            check_output(&batch, hash, &target, &paths, &all).await?;
        }
        let survey = Survey::new(&batch, options, &key, &paths, &all).await?;
        if variant.is_none() {
            let needs_all_rows =
                survey.needs_every_row() || options.deferred || options.cheap.is_some();
            source = snapshot(source.clone(), needs_all_rows, options, invocation).await?;
        }
        let keyed = invocation.journaled.then(|| key.clone());
        let mut feed = Feed::start(&source, Arc::new(requirements), keyed, common.limit).await?;
        if variant.is_none() {
            feed.layout
                .warnings
                .iter()
                .for_each(|warning| invocation.warn(warning));
        }
        if let Some(cascade) = invocation
            .cascade
            .as_ref()
            .filter(|_| invocation.resume.is_none())
        {
            cheap::check_size(&batch, cascade, common, feed.again(&source).await?).await?;
        }
        if survey.is_needed() {
            while_piped(
                survey.run(&source, &mut feed),
                source.is_stream(),
                invocation,
            )
            .await?;
        }
        Ok((feed, replaced))
    };
    let (feed, replaced) = match checked.await {
        Ok(checked) => checked,
        Err(refusal) => return batch.abandon().await.and(Err(refusal)),
    };
    batch
        .state
        .borrow_mut()
        .columns
        .clone_from(&feed.layout.columns);
    batch.state.borrow_mut().wants_bom = feed.layout.wants_bom;
    batch.state.borrow_mut().is_folder = feed.layout.is_folder;
    Ok(Ready {
        batch,
        paths,
        key,
        source,
        feed,
        target,
        replaced,
    })
}

async fn open(
    paths: &Paths,
    all: &[KnownJob],
    options: &Options,
    invocation: &Invocation,
) -> Result<OpenBatch> {
    let name = options.common.name.as_deref();
    let name = match (&invocation.variant, &invocation.resume) {
        (Some(variant), _) => json!({ "eval": variant.eval, "variant": variant.name }).to_string(),
        (None, Some(resume)) => return OpenBatch::at(resume.batch, invocation, options).await,
        (None, None) => match identity::find(name, paths, all)? {
            Some(found) => return OpenBatch::at(found.id, invocation, options).await,
            None => paths.job_name(name),
        },
    };
    OpenBatch::at_name(&name, invocation, options).await
}

/// Refuses to replace a file, which has that `hash`, unless it is as this batch wrote it.
async fn check_output(
    batch: &OpenBatch,
    hash: &String,
    target: &Target,
    paths: &Paths,
    all: &[KnownJob],
) -> Result<()> {
    if batch.state.borrow().outputs.contains(hash) {
        return Ok(());
    }
    let (store, name) = (&batch.host().store, target.name());
    let namesakes = Vec::from_iter(identity::namesakes(paths, all).iter().map(|job| job.id));
    for other in all {
        // A damaged batch fails when it is itself started.
        let state = State::load(other.id, store).await.unwrap_or_default();
        if state.is_some_and(|state| state.outputs.contains(hash)) {
            if namesakes.contains(&other.id) && namesakes.contains(&batch.job.id) {
                return Ok(());
            }
            let label = identity::label(other.id, other.name.as_deref());
            let message = format!("{name} exists, and this batch did not write it");
            return Err(Error::new(Kind::Usage, message).with_hint(format!(
                "`--name {label}` goes on with the batch that did. This one needs another -o, and \
                 makes calls of its own, writes too"
            )));
        }
    }
    let own = all.iter().find(|job| job.id == batch.job.id);
    let why = match own.is_some_and(|own| own.paths.output == paths.output) {
        true if !batch.state.borrow().outputs.is_empty() => {
            "has been changed since this batch wrote it"
        }
        _ => "exists, and this batch did not write it",
    };
    let hint = match batch.has_past() {
        false => "move it away, or give another -o".to_owned(),
        true => match store.row_history(batch.job.id).await?.pruned_rows {
            0 => "move it away, or give another -o; the results come from the journal".to_owned(),
            pruned => format!(
                "keep it, and give another -o: the journal has been pruned, so a new output lacks \
                 the results of {} that sent writes",
                rows(pruned)
            ),
        },
    };
    Err(Error::new(Kind::Usage, format!("{name} {why}")).with_hint(hint))
}

/// Fails as [`prepare`] would if the input cannot be read, or lacks a column.
pub async fn check_input(
    source: &Source,
    script: &Script,
    common: &Common,
    hidden: Option<String>,
) -> Result<Layout> {
    let requirements = Requirements::new(script.input_schema(), common.input.as_deref(), hidden)?;
    let mut feed = Feed::start(source, Arc::new(requirements), None, None).await?;
    match feed.next_chunk().await?.is_empty() {
        true => Err(Error::new(
            Kind::Usage,
            format!("{} has no rows", source.name()),
        )),
        false => Ok(feed.layout),
    }
}

/// A pipe's rows run as they come, unless the batch `needs_all_rows` first.
async fn snapshot(
    source: Source,
    needs_all_rows: bool,
    options: &Options,
    invocation: &Invocation,
) -> Result<Source> {
    let (is_stream, is_stdin) = (source.is_stream(), options.common.file == Path::new("-"));
    let is_typed = is_stdin && std::io::stdin().is_terminal();
    if is_stream && invocation.resume.is_some() && (is_typed || !is_stdin) {
        return Err(rows_were_piped());
    }
    if is_typed {
        invocation.notice("reading the rows from stdin; Ctrl-D ends them");
    }
    if is_stream && !needs_all_rows {
        return Ok(source);
    }
    while_piped(
        copy(source, options.output.clone()),
        is_stream && !is_typed,
        invocation,
    )
    .await
}

/// Says why no row has run yet, if `work` reads a pipe and takes long.
async fn while_piped<T>(
    work: impl Future<Output = T>,
    is_piped: bool,
    invocation: &Invocation,
) -> T {
    let mut work = Box::pin(work);
    if let Ok(done) = tokio::time::timeout(SILENT_PIPE, &mut work).await {
        return done;
    }
    if is_piped {
        invocation.notice(
            "reading the pipe first, to compare its rows with earlier ones; with --name and \
             --key '*', and without --deferred or --cheap, rows run as they come",
        );
    }
    work.await
}

/// On a thread that the runtime does not wait for, since a pipe may never end.
pub async fn copy(source: Source, output: Option<PathBuf>) -> Result<Source> {
    let (done, copied) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || drop(done.send(source.with_snapshot(output.as_deref()))));
    copied
        .await
        .map_err(|_| Error::new(Kind::Input, "the input could not be read"))?
}

pub fn rows_were_piped() -> Error {
    Error::new(
        Kind::Usage,
        "the batch's rows were piped in, and are not stored",
    )
    .with_hint("pipe them into the batch's own command again; it goes on where it was")
}
