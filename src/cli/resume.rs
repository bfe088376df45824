//! `mcp-run resume`

use std::path::Path;

use super::runs::{no_such, run_name};
use super::{Cli, Command, Flags, Subcommand, batch};
use crate::config::Config;
use crate::data::digest::Digest;
use crate::data::effect::State;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::secret;
use crate::data::ui::{Event, Ui};
use crate::host::{Answer, Steering, awaited};
use crate::modes::once::Attended;
use crate::run::{Job, JobKind, Resumed, Start};
use crate::store::{JobId, Origin, RunId, Status, Stopped, Store, StoredRun};

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// A run or a batch, as `mcp-run runs` names it; the last one that stopped, by default
    #[arg(value_parser = run_name)]
    id: Option<Stopped>,
    /// The answer to the question that it halted on, or the result of a write that is in doubt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    answer: Option<String>,
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    if command.flags.no_journal {
        return Err(Error::new(
            Kind::Usage,
            "resume needs the journal; leave out --no-journal",
        ));
    }
    let store = command.store()?;
    let stopped = match args.id {
        Some(id) => id,
        None => store.last_stopped().await?.ok_or_else(|| {
            Error::new(Kind::Usage, "no run has stopped without finishing")
                .with_hint("`mcp-run runs` lists them all")
        })?,
    };
    let id = match stopped {
        Stopped::Run(id) => id,
        Stopped::Batch(job) if args.answer.is_some() => only_halted_row(job, &store).await?,
        Stopped::Batch(job) => {
            let origin = store
                .batch_origin(job)
                .await?
                .ok_or_else(|| no_such(stopped))?;
            store.close();
            return run_batch(recall(&origin, command, true)?).await;
        }
    };
    let run = read(id, &store).await?;
    let answer = match args.answer {
        Some(text) => Some(Answer {
            to: addressee(id, &run, &store).await?,
            text,
        }),
        None => None,
    };
    if run.summary.mode != JobKind::Batch {
        return resume_run(id, &run.origin, answer, store, command).await;
    }

    let (earlier, mut command) = recall(&run.origin, command, true)?;
    if std::mem::take(&mut command.flags.fresh) {
        let _held = Job::reopen(
            &command.host_on(Config::empty()?, store.clone())?,
            run.job,
            None,
        )
        .await?;
        store.forget_effects(id).await?;
    }
    store.close();
    let repeat_writes = std::mem::take(&mut command.flags.repeat_writes);
    command.resumed = Some(Resumed {
        run: id,
        answer,
        repeat_writes,
    });
    run_batch((earlier, command)).await
}

async fn read(id: RunId, store: &Store) -> Result<StoredRun> {
    store
        .run(id)
        .await?
        .ok_or_else(|| no_such(Stopped::Run(id)))
}

async fn run_batch((earlier, command): (Cli, Command)) -> Result<u8> {
    match earlier.subcommand {
        Some(Subcommand::Batch(args)) => batch::run(*args, &command).await,
        _ => Err(Error::new(
            Kind::Store,
            "the batch's stored command line is damaged",
        )),
    }
}

async fn only_halted_row(job: JobId, store: &Store) -> Result<RunId> {
    let batch = Stopped::Batch(job);
    let (_, undone) = store.batch(job).await?.ok_or_else(|| no_such(batch))?;
    let mut halted = undone
        .iter()
        .filter(|row| row.summary.status == Status::Halted);
    match (halted.next().map(|row| row.summary.id), halted.next()) {
        (Some(Stopped::Run(id)), None) => Ok(id),
        _ => Err(
            Error::new(Kind::Usage, "--answer is for one row of a batch").with_hint(format!(
                "`mcp-run runs {batch}` lists the rows that wait; resume each by its own number"
            )),
        ),
    }
}

async fn resume_run(
    id: RunId,
    origin: &Origin,
    answer: Option<Answer>,
    store: Store,
    command: &Command,
) -> Result<u8> {
    let (earlier, command) = recall(origin, command, false)?;
    let host = command.host_on(command.config()?, store)?;
    // Read again, now that the secrets behind its placeholders are known.
    let run = read(id, &host.store).await?;
    let script = command.load(Path::new(&origin.script))?;
    let job = Job::reopen(&host, run.job, run.inputs.origin.clone()).await?;
    if command.flags.fresh {
        host.store.forget_effects(id).await?;
    }
    let notice = format!("Resuming run {id} of {}.", origin.script);
    command.terminal.show(Event::Notice(&notice));
    let start = Start {
        input: run.inputs.input,
        attachments: run.inputs.attachments,
        state: run.inputs.state,
        again: Some(id),
        steering: Steering {
            answer,
            ..Steering::default()
        },
        ..Start::default()
    };
    let attended = Attended {
        job: &job,
        terminal: &command.terminal,
        record: earlier.script.record.as_ref(),
    };
    attended.run(&script, start).await.map(|(code, _)| code)
}

/// What the run halted on, or else the write that it left without a result.
async fn addressee(id: RunId, run: &StoredRun, store: &Store) -> Result<Digest> {
    if let Some(key) = run
        .error
        .as_ref()
        .and_then(|error| awaited(error.data.as_ref()?))
    {
        return Ok(key);
    }
    let timeline = store.timeline(id).await?;
    let mut in_doubt = timeline.iter().filter(|moment| moment.state == State::Sent);
    match (in_doubt.next(), in_doubt.next()) {
        (Some(only), None) => Ok(only.key),
        _ => Err(Error::new(
            Kind::Usage,
            format!("run {id} is not waiting for one answer"),
        )
        .with_hint(format!(
            "`mcp-run resume {id}` goes on, and says what it needs"
        ))),
    }
}

/// The earlier command line, and a command that runs as it did, in its folder.
fn recall(origin: &Origin, command: &Command, many_runs: bool) -> Result<(Cli, Command)> {
    let earlier = Cli::read(&origin.arguments);
    let earlier = earlier.context(Kind::Usage, || "cannot read the run's command line".into())?;
    let config = command
        .flags
        .config
        .as_ref()
        .map(std::path::absolute)
        .transpose();
    let config = config.context(Kind::Usage, || "cannot find --config".into())?;
    let mut flags = Flags {
        config,
        ..command.flags.clone()
    }
    .over(earlier.flags.clone());
    for (flag, values) in [
        ("--server", &flags.servers[..]),
        ("--base-url", flags.base_url.as_slice()),
    ] {
        if values.iter().any(|value| secret::has_placeholder(value)) {
            let message = format!("the run's {flag} held a secret, which was not stored");
            return Err(Error::new(Kind::Usage, message).with_hint(format!("give {flag} again")));
        }
    }
    std::env::set_current_dir(&origin.folder).context(Kind::Usage, || {
        format!("cannot enter {}, where the run began", origin.folder)
    })?;
    if flags
        .set
        .iter()
        .any(|(_, value)| secret::has_placeholder(value))
    {
        Config::load(&flags.options())?;
        for (_, value) in &mut flags.set {
            *value = secret::restore(value).into_owned();
        }
    }
    Ok((
        earlier,
        command.inner(flags, origin.arguments.clone(), many_runs),
    ))
}
