//! Compares variants of an agent: a batch for each, one more for a `--score` script, and a report.

mod expect;
mod grid;
mod labels;
mod last_run;
mod output;
mod report;
mod scoring;
mod statistics;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use expect::field;
use grid::{Axis, Point};
use output::RowsFile;
use report::Paid;
pub use report::{Findings, Report, VariantReport};
use scoring::Scorer;
pub use statistics::differs;

use super::batch::{self, Collected, Common, Invocation, Record, Variant, identity};
use crate::data::effect::json_of;
use crate::data::error::{Kind, Result};
use crate::run::{Job, JobKind, origin};
use crate::script::Script;
use crate::store::{JobId, Saving, Stopped};
use crate::table::cells::Numbers;
use crate::table::read::{Format, Layout, Source};

#[derive(Clone, Debug, Default, clap::Args, serde::Serialize, serde::Deserialize)]
#[serde(default)]
#[group(id = "eval_options")]
#[command(group = clap::ArgGroup::new("scoring").required(true))]
pub struct Options {
    /// The script to run for each row
    pub script: PathBuf,
    /// The column with the right values, which the script does not see
    #[arg(long, value_name = "COLUMN", group = "scoring")]
    expect: Option<String>,
    /// A script that gets #{ input, value }, and gives a boolean, a number or a map of them
    #[arg(long, value_name = "SCRIPT", group = "scoring")]
    score: Option<PathBuf>,
    /// Compare these values of `model`, `script` or a name in `vars`; several make a grid
    #[arg(long, value_name = "NAME=A,B")]
    vary: Vec<Axis>,
    /// Run each row this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100))]
    repeat: u32,
    /// Exit with 1 if a variant scores less than this
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true, value_parser = finite)]
    min: Option<f64>,
    /// Write each row's value and score, for each variant, to this .jsonl, .json, .csv, .tsv or .xlsx file
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    #[serde(flatten)]
    pub common: Common,
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .ok_or("write a number such as 0.8")
}

pub struct Eval {
    options: Options,
    invocation: Invocation,
    source: Source,
    numbers: Numbers,
    variants: Vec<(Point, Script)>,
    scorer: Option<Script>,
    job: Job,
    rows_file: Option<RowsFile>,
}

impl Eval {
    /// Finds every mistake that it can before anything is paid for. `known` is the eval to resume.
    pub async fn open(
        options: Options,
        invocation: Invocation,
        load: impl Fn(&Path) -> Result<Script>,
        known: Option<JobId>,
    ) -> Result<Self> {
        let common = &options.common;
        if known.is_some() && common.is_piped() {
            return Err(batch::rows_were_piped());
        }
        let mut source = Source::new(&common.file, common.reading.clone())?;
        source.readable = invocation.host.grants().readable();
        let source = batch::copy(source, options.output.clone()).await?;
        let (mut variants, mut layout) = (Vec::new(), Layout::default());
        for point in grid::points(&options.vary)? {
            let script = match point.script(&options.script) {
                path if path == options.script => invocation.script.clone(),
                path => load(&path)?,
            };
            point
                .model()
                .map_or(Ok(()), |model| invocation.host.set_default_model(model))?;
            layout = batch::check_input(&source, &script, common, options.expect.clone()).await?;
            variants.push((point, script));
        }
        layout
            .warnings
            .iter()
            .for_each(|warning| invocation.warn(warning));
        warn_of_unused_vars(&options.vary, &variants, &invocation);
        let scorer = options.score.as_deref().map(&load).transpose()?;
        let scripts = scorer
            .iter()
            .chain(variants.iter().map(|(_, script)| script));
        invocation
            .host
            .grants()
            .protect(scripts.flat_map(Script::paths));
        let numbers = Numbers {
            mark: common.reading.decimal,
            points_may_group: layout.points_may_group(),
        };
        let rows_file = match &options.output {
            Some(path) => Some(RowsFile::new(path, &source, layout, &invocation.terminal).await?),
            None => None,
        };
        let job = hold(&options, &source, &invocation, known, rows_file.as_ref()).await?;
        Ok(Self {
            options,
            invocation,
            source,
            numbers,
            variants,
            scorer,
            job,
            rows_file,
        })
    }

    /// Gives the report, unless some row is not done, and the exit code.
    pub async fn run(&self) -> Result<(Option<Report>, u8)> {
        let (job, invocation) = (&self.job, &self.invocation);
        let last = last_run::stored(job.id, &job.host.store).await?;
        job.set_keep(true).await?;
        last_run::set_aside(job, last.as_ref()).await?;
        let (mut siblings, mut results, mut unfinished) = (Vec::new(), Vec::new(), None);
        if !invocation.fresh && !invocation.fresh_rows {
            siblings = job.host.store.batches_of(job.id).await?;
        }
        for (point, script) in &self.variants {
            for repeat in 1..=self.options.repeat {
                let collected = self.run_variant(point, script, repeat, &siblings).await?;
                unfinished = unfinished.max(collected.unfinished);
                if let Some(code) = collected
                    .unfinished
                    .filter(|_| job.host.drained().is_some())
                {
                    return Ok(self.stop(code));
                }
                siblings.retain(|batch| *batch != collected.batch);
                siblings.push(collected.batch);
                results.push(collected);
            }
        }
        if let Some(code) = unfinished {
            return Ok(self.stop(code));
        }
        let records = Vec::from_iter(results.iter().flat_map(|collected| &collected.records));
        let scorer = match &self.scorer {
            Some(script) => match self.ask_scorer(script, &records).await? {
                Ok(scorer) => scorer,
                Err(code) => return Ok(self.stop(code)),
            },
            None => Scorer::Expect(
                self.options.expect.clone().unwrap_or_default(),
                self.numbers,
            ),
        };
        scorer.warn_of_misfits(&records, invocation);
        let mut findings = self.findings(&results, &scorer).await?;
        if let Some(last) = last {
            last_run::compare(&last, &mut findings);
            findings.outputs = last.outputs;
        }
        let draft = match &self.rows_file {
            Some(file) => file.write(&mut findings, &results, &scorer).await?,
            None => None,
        };
        job.save_state(&json_of(&findings)).await?;
        draft.map_or(Ok(()), batch::Draft::publish)?;
        let is_sound = self.is_sound(&records);
        for id in job
            .host
            .store
            .batches_of(job.id)
            .await?
            .into_iter()
            .chain([job.id])
        {
            job.host.store.set_keep(id, !is_sound).await?;
        }
        let has_passed = self.reaches_min(&findings.report) && is_sound;
        Ok((Some(findings.report), u8::from(!has_passed)))
    }

    fn name(&self, point: &Point) -> String {
        let name = Some(point.name()).filter(|name| !name.is_empty());
        name.unwrap_or_else(|| self.options.script.display().to_string())
    }

    async fn run_variant(
        &self,
        point: &Point,
        script: &Script,
        repeat: u32,
        siblings: &[JobId],
    ) -> Result<Collected> {
        let host = &self.invocation.host;
        host.reset_default_model();
        point
            .model()
            .map_or(Ok(()), |model| host.set_default_model(model))?;
        let of = if self.options.repeat > 1 {
            format!(", repeat {repeat}")
        } else {
            String::new()
        };
        self.invocation
            .notice(&format!("running {}{of}", self.name(point)));
        let mut same_repeat = Vec::new();
        for sibling in siblings {
            let name = host.store.eval_of(*sibling).await?;
            if name.is_some_and(|(_, name)| grid::repeat_of(&name) == repeat) {
                same_repeat.push(*sibling);
            }
        }
        let variant = Variant {
            eval: self.job.id,
            name: point.batch_name(repeat),
            source: self.source.clone(),
            vars: point.vars(&host.vars),
            hidden: self.options.expect.clone(),
            siblings: siblings.to_vec(),
            same_repeat,
        };
        let invocation = Invocation {
            script: script.clone(),
            variant: Some(variant),
            ..self.invocation.clone()
        };
        batch::collect(self.options.common.clone(), invocation).await
    }

    /// A value that several variants gave is scored once. The inner error is an exit code.
    async fn ask_scorer(&self, script: &Script, records: &[&Record]) -> Result<Result<Scorer, u8>> {
        let questions = BTreeSet::from_iter(
            records
                .iter()
                .filter_map(|record| scoring::question(record)),
        );
        let host = &self.invocation.host;
        host.reset_default_model();
        self.invocation.notice(&format!(
            "scoring {} distinct values, as the rows of one more batch",
            questions.len()
        ));
        let lines = Vec::from_iter(questions.iter().map(|question| format!("{question}\n")));
        let variant = Variant {
            eval: self.job.id,
            name: "--score".to_owned(),
            source: Source::of_text(&lines.concat(), Format::Jsonl)?,
            vars: host.vars.clone(),
            hidden: None,
            siblings: Vec::new(),
            same_repeat: Vec::new(),
        };
        let Common {
            jobs,
            rate,
            max_errors,
            ..
        } = self.options.common;
        let common = Common {
            jobs,
            rate,
            max_errors,
            ..Common::default()
        };
        let invocation = Invocation {
            script: script.clone(),
            variant: Some(variant),
            ..self.invocation.clone()
        };
        let collected = batch::collect(common, invocation).await?;
        let answers = questions.into_iter().zip(collected.records).collect();
        Ok(collected
            .unfinished
            .map_or(Ok(Scorer::Script(answers)), Err))
    }

    async fn findings(&self, results: &[Collected], scorer: &Scorer) -> Result<Findings> {
        let (mut variants, mut scores) = (Vec::new(), Vec::<Vec<f64>>::new());
        let mut savings = Vec::new();
        for ((point, _), repeats) in self
            .variants
            .iter()
            .zip(results.chunks(self.options.repeat as usize))
        {
            let mut saving = Saving::default();
            for Collected { batch, records, .. } in repeats {
                let runs = records.iter().filter_map(|record| record.details?.run);
                saving += self.job.host.store.saving(*batch, runs.collect()).await?;
            }
            savings.push(saving);
            let (mut report, own) =
                VariantReport::new(self.name(point), point, repeats, saving, scorer)?;
            report.against_first = scores.first().map(|first| statistics::compare(first, &own));
            variants.push(report);
            scores.push(own);
        }
        let rows = Vec::from_iter(results[0].records.iter().map(|record| record.row));
        let report = Report {
            id: Stopped::Eval(self.job.id).to_string(),
            rows: rows.len() as u64,
            repeat: self.options.repeat,
            variants,
            paid: Paid::new(results, &savings),
        };
        Ok(Findings {
            report,
            expect: self.options.expect.clone(),
            rows,
            scores,
            row_hashes: last_run::row_hashes(&results[0].records),
            outputs: Vec::new(),
        })
    }

    fn stop(&self, code: u8) -> (Option<Report>, u8) {
        let again = match self.options.common.is_piped() {
            true => "the same command, without --fresh or --repeat-writes,".to_owned(),
            false => format!("`mcp-run resume {}`", Stopped::Eval(self.job.id)),
        };
        self.invocation.warn(&format!(
            "there are no scores until every row has run; {again} goes on"
        ));
        (None, code)
    }

    /// Whether each row's outcome is its variant's own doing, and not that of an outage or of the input.
    fn is_sound(&self, records: &[&Record]) -> bool {
        let is_unsound = |record: &&&Record| match &record.error {
            Some(error) => error.is_transient || error.kind == Kind::Input,
            None => record.warning.is_some(),
        };
        let count = records.iter().filter(is_unsound).count() as u64;
        if count > 0 {
            self.invocation.warn(&format!(
                "the scores may be too low: {} met an outage or could not be read. The same command, without --fresh, tries those again",
                batch::rows(count)
            ));
        }
        count == 0
    }

    fn reaches_min(&self, report: &Report) -> bool {
        let min = self.options.min.unwrap_or(f64::MIN);
        let below = report
            .variants
            .iter()
            .filter(|it| it.score < min && differs(it.score, min));
        let warn = |it: &&VariantReport| {
            self.invocation.warn(&format!(
                "{} scores {}, below --min {min}",
                it.name, it.score
            ))
        };
        below.inspect(warn).count() == 0
    }
}

/// An eval is known as a batch is.
async fn hold(
    options: &Options,
    source: &Source,
    invocation: &Invocation,
    known: Option<JobId>,
    rows_file: Option<&RowsFile>,
) -> Result<Job> {
    let (host, name) = (&invocation.host, options.common.name.as_deref());
    let paths = identity::paths(&options.script, source, None);
    let all = host.store.known_jobs(JobKind::Eval).await?;
    let known = known.or(identity::find(name, &paths, &all)?.map(|found| found.id));
    if let Some(file) = rows_file {
        let last = match known {
            Some(id) => last_run::stored(id, &host.store).await?,
            None => None,
        };
        file.check(&last.map(|it| it.outputs).unwrap_or_default())
            .await?;
    }
    let job = match known {
        Some(id) => batch::reopen(host, id, "this eval").await?,
        None => {
            Job::open(
                host,
                JobKind::Eval,
                Some(&paths.job_name(name)),
                &options.script,
            )
            .await?
        }
    };
    host.store
        .save_origin(job.id, origin(host, &options.script))
        .await?;
    host.store.save_paths(job.id, paths).await?;
    Ok(job)
}

fn warn_of_unused_vars(axes: &[Axis], variants: &[(Point, Script)], invocation: &Invocation) {
    let files = BTreeSet::from_iter(variants.iter().flat_map(|(_, script)| script.paths()));
    let texts = Vec::from_iter(files.iter().flat_map(std::fs::read_to_string));
    for Axis { name, .. } in axes.iter().filter(|axis| grid::is_var(&axis.name)) {
        if !texts.iter().any(|text| text.contains(name)) {
            invocation.warn(&format!(
                "--vary sets `vars.{name}`, which the script never names"
            ));
        }
    }
}
