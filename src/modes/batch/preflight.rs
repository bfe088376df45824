//! All that comes before the first row: which batch this is, whether its output may be replaced,
//! and what the user must be told or asked.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::attempt::Attempt;
use super::feed::Feed;
use super::identity::{Batch, Files, Identity, Name, Paths, canonical};
use super::output::Target;
use super::repeats::{Repeats, ask_to_send};
use super::setting::{Variant, rows};
use super::shape::Requirements;
use super::{Common, Options, Setting};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::script::Script;
use crate::store::batches::{Comparison, REDUCE_KEY};
use crate::table::read::{Layout, Source};

/// A batch that may begin.
pub struct Ready {
    pub source: Source,
    pub target: Target,
    /// Of the file that the output will replace.
    pub output_hash: Option<String>,
    pub feed: Feed,
    pub attempt: Attempt,
    pub repeats: Option<Repeats>,
}

struct Preflight<'a> {
    setting: &'a Setting,
    options: &'a Options,
    source: &'a Source,
    target: &'a Target,
    requirements: Arc<Requirements>,
    identity: Identity,
    all: Vec<Batch>,
}

pub async fn prepare(options: &Options, setting: &Setting) -> Result<Ready> {
    let (common, variant) = (&options.common, setting.variant.as_ref());
    let source = match variant {
        Some(variant) => variant.source.clone(),
        None => Source::new(&common.file, common.reading.clone())?,
    };
    let target = Target::new(options.output.as_deref(), &options.writing)?;
    target.refuse_to_overwrite(&source)?;
    let files = files(setting, &source, &target);
    let source = match variant {
        Some(_) => source,
        None => snapshot(source, options, setting).await?,
    };
    let hidden = variant.and_then(|variant| variant.hidden.clone());
    let requirements = Requirements::new(
        setting.script.input_schema(),
        common.input.as_deref(),
        hidden,
    )?;
    let requirements = Arc::new(requirements);
    let mut feed = Feed::start(
        &source,
        &requirements,
        options.common.limit,
        setting.journaled,
    )
    .await?;
    if variant.is_none() {
        source
            .warnings(&feed.layout)
            .iter()
            .for_each(|warning| setting.warn(warning));
    }
    let stored = match setting.journaled {
        true => setting.host.store.batches().await?,
        false => Vec::new(),
    };
    let preflight = Preflight {
        setting,
        options,
        source: &source,
        target: &target,
        requirements,
        identity: Identity {
            name: options.common.name.clone(),
            files,
            output_hash: target.existing_hash().await?,
        },
        // A damaged batch fails when it is itself started.
        all: (stored.into_iter().flat_map(Batch::read))
            .filter(|batch| !matches!(batch.name, Name::Variant { .. }))
            .collect(),
    };
    let mut attempt = preflight.open().await?;
    match preflight.check(&mut attempt, &mut feed).await {
        Ok(repeats) => {
            let output_hash = preflight.identity.output_hash;
            Ok(Ready {
                source,
                target,
                output_hash,
                feed,
                attempt,
                repeats,
            })
        }
        Err(refusal) => attempt.abandon().await.and(Err(refusal)),
    }
}

/// Fails as [`prepare`] would if the input cannot be read, or lacks a column.
pub async fn check_input(
    source: &Source,
    script: &Script,
    common: &Common,
    hidden: Option<String>,
) -> Result<Layout> {
    let requirements = Requirements::new(script.input_schema(), common.input.as_deref(), hidden)?;
    let mut feed = Feed::start(source, &Arc::new(requirements), None, false).await?;
    match feed.peek().await?.is_empty() {
        true => Err(Error::new(
            Kind::Usage,
            format!("{} has no rows", source.name()),
        )),
        false => Ok(feed.layout),
    }
}

fn files(setting: &Setting, source: &Source, target: &Target) -> Files {
    let script = setting.script.path();
    let input = source.file.as_ref().and_then(|file| file.metadata().ok());
    Files {
        paths: Paths(canonical(script), source.identity(), target.identity()),
        script_hash: Some(Digest::of(&std::fs::read(script).unwrap_or_default())),
        input_modified: input.and_then(|input| input.modified().ok()),
    }
}

/// A pipe's rows run as they come, unless all of them must be seen first.
async fn snapshot(source: Source, options: &Options, setting: &Setting) -> Result<Source> {
    let is_stdin = options.common.file == Path::new("-");
    let is_typed = is_stdin && std::io::stdin().is_terminal();
    if source.is_stream() && setting.resume.is_some() && (is_typed || !is_stdin) {
        return Err(rows_were_piped());
    }
    if is_typed {
        setting.notice("reading the rows from stdin; Ctrl-D ends them");
    }
    if source.is_stream() && options.key.is_none() && !options.deferred && setting.resume.is_none()
    {
        return Ok(source);
    }
    copy(source, options.output.clone()).await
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

impl Preflight<'_> {
    async fn open(&self) -> Result<Attempt> {
        let Self {
            setting,
            options,
            identity,
            ..
        } = self;
        if let Some(Variant { eval, name, .. }) = &setting.variant {
            let name = Name::Variant {
                eval: *eval,
                variant: name.clone(),
            };
            return Attempt::at_name(name, setting, options).await;
        }
        let resumed = setting.resume.as_ref().map(|resume| resume.batch);
        match resumed.or_else(|| identity.find(&self.all).map(|batch| batch.id)) {
            Some(id) => Attempt::at(id, setting, options).await,
            None => Attempt::at_name(identity.batch_name(), setting, options).await,
        }
    }

    /// May put an attempt at an earlier batch in place of `attempt`.
    async fn check(&self, attempt: &mut Attempt, feed: &mut Feed) -> Result<Option<Repeats>> {
        let setting = self.setting;
        let state = &mut attempt.batch.get_mut().state;
        (state.columns, state.wants_bom) = (feed.layout.columns.clone(), feed.layout.wants_bom);
        if setting.variant.is_some() {
            return self.check_configuration(attempt).await.map(|()| None);
        }
        self.check_output(attempt).await?;
        self.check_script(attempt).await?;
        let mut may_switch = setting.resume.is_none() && !setting.fresh;
        let repeats = loop {
            let Some(mut repeats) = self.read_ahead(attempt, feed).await? else {
                break None;
            };
            let comparison = repeats.compare(setting, attempt.version).await?;
            self.check_resumed_rows(&repeats, &comparison).await?;
            if attempt.setting.runs_only_named_rows() {
                break Some(repeats);
            }
            let closest = repeats.closest(&comparison).filter(|_| may_switch);
            let closest = closest.map(|(other, overlap)| (other.clone(), overlap.written));
            let closest = closest.filter(|(other, _)| self.may_become(attempt, other));
            // A name that is used for the first time goes to the batch that has written the most.
            let takes_name = |written| self.identity.name.is_some() && written > comparison.written;
            let mut switches = closest
                .as_ref()
                .is_some_and(|(_, written)| takes_name(*written));
            let overlaps = !switches && repeats.report_overlaps(setting, &comparison);
            if let Some((other, _)) = closest
                .as_ref()
                .filter(|_| overlaps && comparison.written == 0)
            {
                let offer = format!(
                    "Go on with {} instead, and send none of its writes again?",
                    other.label()
                );
                switches = setting.confirm(&offer).await == Some(true);
            }
            if let Some((other, _)) = closest.filter(|_| switches) {
                let earlier = Attempt::at(other.id, setting, self.options).await?;
                let outputs = self.identity.output_hash.clone();
                earlier.batch.borrow_mut().state.outputs.extend(outputs);
                std::mem::replace(attempt, earlier).abandon().await?;
                may_switch = false;
                continue;
            }
            if repeats.report_missing(setting, &comparison) || overlaps {
                ask_to_send(setting).await?;
            }
            break Some(repeats);
        };
        self.check_configuration(attempt).await?;
        self.remember(attempt);
        Ok(repeats)
    }

    /// A batch has one name at most, and a name one batch.
    fn may_become(&self, attempt: &Attempt, other: &Batch) -> bool {
        let batch = attempt.batch();
        let name_is_unused = batch.is_new || batch.given_name().is_none();
        self.identity.name.is_none() || (name_is_unused && other.given_name().is_none())
    }

    async fn read_ahead(&self, attempt: &Attempt, feed: &mut Feed) -> Result<Option<Repeats>> {
        let Self {
            setting, options, ..
        } = self;
        let must_read = options.key.is_some() || setting.resume.is_some();
        let batch = attempt.batch().clone();
        let repeats = Repeats::new(
            setting,
            &self.identity,
            &batch,
            &self.all,
            &options.common,
            must_read,
        );
        let Some(mut repeats) = repeats.await? else {
            return Ok(None);
        };
        if self.source.is_stream() {
            repeats.read_more(feed.peek().await?)?;
        } else {
            let whole = Feed::start(self.source, &self.requirements, None, true).await?;
            repeats.read_all(whole, options.key.as_deref()).await?;
        }
        Ok(Some(repeats))
    }

    /// `resume` goes on with the rows that it was asked about, and never with another input.
    async fn check_resumed_rows(&self, repeats: &Repeats, comparison: &Comparison) -> Result<()> {
        let Some(resume) = &self.setting.resume else {
            return Ok(());
        };
        let (store, input) = (&self.setting.host.store, self.source.name());
        let hint = "the batch's own command runs the input as it is now";
        for run in resume.rows.keys() {
            let key = store.row_key(*run).await?;
            if key != REDUCE_KEY && !repeats.input.contains(key)? {
                let message = format!("run {run} was not resumed: its row is no longer in {input}");
                return Err(Error::new(Kind::Usage, message).with_hint(hint));
            }
        }
        let knows_none = comparison.known == 0 && !self.setting.fresh;
        if repeats.is_empty() || (knows_none && store.has_rows(resume.batch).await?) {
            let message = format!("{input} has none of the batch's rows");
            return Err(Error::new(Kind::Usage, message).with_hint(hint));
        }
        Ok(())
    }

    async fn check_output(&self, attempt: &Attempt) -> Result<()> {
        let Self {
            setting, identity, ..
        } = self;
        let batch = attempt.batch().clone();
        if identity.output_hash.is_none() || identity.is_output_of(&batch) {
            return Ok(());
        }
        let was_ours =
            !batch.state.outputs.is_empty() && batch.files().paths.2 == identity.files.paths.2;
        let why = match was_ours {
            true => "has been changed since this batch wrote it",
            false => "exists, and this batch did not write it",
        };
        let pruned = match attempt.has_past() {
            true => setting.host.store.count_pruned_rows(batch.id).await?,
            false => 0,
        };
        let mut hint = match (attempt.has_past(), pruned) {
            (false, _) => "if you move it away, every row runs from its start and makes all of its calls, writes too".to_owned(),
            (true, 0) => "move or delete it; the output is rebuilt from the journal, and only calls that are not in it are made".to_owned(),
            (true, _) => format!(
                "keep it: the journal has been pruned. If you move it away, the new output lacks the \
                 results of {} that sent writes, and the other rows run again",
                rows(pruned.cast_unsigned())
            ),
        };
        if let Some(owner) = self.all.iter().find(|other| identity.is_output_of(other)) {
            let (label, Paths(script, input, _)) = (owner.label(), owner.files().paths);
            hint = match (owner.given_name(), batch.is_new) {
                (Some(_), _) => format!(
                    "`--name {label}` goes on with the batch that wrote it. Otherwise, {hint}"
                ),
                (None, true) => format!(
                    "`--name NAME` goes on with {label}, which wrote it from {script} and {input}. Otherwise, {hint}"
                ),
                (None, false) => format!("{label} wrote it, from {script} and {input}; {hint}"),
            };
        }
        Err(Error::new(Kind::Usage, format!("{} {why}", self.target.name())).with_hint(hint))
    }

    async fn check_script(&self, attempt: &Attempt) -> Result<()> {
        let batch = attempt.batch().clone();
        if batch.is_new || self.identity.has_script_of(&batch) {
            return Ok(());
        }
        let (label, Paths(earlier, ..)) = (batch.label(), batch.files().paths);
        let effect = match self.setting.fresh {
            true => "--fresh forgets all that it did",
            false => "Its rows run again with this script, and reuse the calls that are the same",
        };
        self.setting.warn(&format!(
            "the batch {label} was last run by another script, {earlier}. {effect}"
        ));
        match self.setting.confirm("Go on?").await {
            Some(false) => Err(Error::new(Kind::Halted, "no row was run")
                .with_hint("another --name starts a new batch")),
            _ => Ok(()),
        }
    }

    async fn check_configuration(&self, attempt: &mut Attempt) -> Result<()> {
        let Self {
            setting, options, ..
        } = self;
        let (has_past, now) = (attempt.has_past(), &setting.configuration);
        let batch = attempt.batch.get_mut();
        let (label, history) = (batch.label(), &mut batch.state.configurations);
        // Workers have configurations of their own.
        if options.temporal.is_some() {
            return Ok(());
        }
        if !has_past {
            history.accept(now);
            return Ok(());
        }
        let differences = history.differences(now);
        let is_change = history.add(now);
        if differences.sources.is_empty() {
            return Ok(());
        }
        let count = setting
            .host
            .store
            .count_rows_with_results(batch.id, differences.sources)
            .await?;
        if count == 0 {
            return Ok(());
        }
        let command = match setting.resume {
            Some(_) => format!("resume {label}"),
            None => shell_words::join(setting.host.settings.arguments.iter().skip(1)),
        };
        let anew =
            format!("`mcp-run {command} --fresh` runs every row anew, and sends all writes again");
        let reuse = format!(
            "reusing the results of {} that ran with {}. {anew}",
            rows(count.cast_unsigned()),
            Vec::from_iter(differences.descriptions).join(", or "),
        );
        if !is_change {
            setting.notice(&reuse);
            return Ok(());
        }
        setting.warn(&reuse);
        match setting.confirm("Reuse them?").await {
            Some(false) => return Err(Error::new(Kind::Halted, "no row was run").with_hint(anew)),
            Some(true) => history.accept(now),
            None => {}
        }
        Ok(())
    }

    fn remember(&self, attempt: &mut Attempt) {
        let Self {
            setting, identity, ..
        } = self;
        let batch = attempt.batch.get_mut();
        let (label, name) = (batch.label(), identity.batch_name());
        let anew = "--fresh would make every call again, writes too";
        if let Some(name) = identity
            .name
            .as_ref()
            .filter(|_| batch.given_name().is_none())
        {
            setting.warn(&format!(
                "going on with {label}, which is now named {name}; {anew}"
            ));
        } else if identity.name.is_none()
            && !batch.is_known_by(&identity.files.paths)
            && let Some(Paths(script, input, _)) = identity.moved_from(batch)
        {
            setting.warn(&format!(
                "going on with {label}, which has moved here from {script} and {input}; {anew}"
            ));
        }
        batch.remember(identity, self.all.iter().all(|other| other.name != name));
    }
}
