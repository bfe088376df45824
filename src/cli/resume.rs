//! `mcp-run resume`

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::description::{DefaultModel, Description};
use super::runs::{batch_of, find, no_such};
use super::{Command, Flags, batch, up};
use crate::config::Config;
use crate::data::digest::Digest;
use crate::data::effect::State;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::secret;
use crate::data::ui::{Event, Ui};
use crate::host::{GivenAnswer, Steering};
use crate::modes::batch::{Decision, Resume};
use crate::modes::once::Attended;
use crate::run::{Job, JobKind, Start};
use crate::store::{JobId, Moment, Origin, Requests, RunId, Status, Stopped, Store, StoredRun};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Args {
    /// A run, a batch or an eval, as `mcp-run runs` names it; the last one that stopped, by default
    id: Option<String>,
    /// The answer to the question that it halted on, or the result of a write that is in doubt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    answer: Option<String>,
    /// Give that answer to every row of the batch that waits for one
    #[arg(long, requires = "answer", conflicts_with_all = ["fresh", "repeat_writes"])]
    all: bool,
    /// Run only these rows of the batch, by their runs. The inbox gives it
    #[arg(long, hide = true, value_delimiter = ',', conflicts_with = "answer")]
    only_runs: Vec<RunId>,
    #[arg(skip)]
    cancels: bool,
}

#[derive(Clone, Debug, clap::Args)]
pub struct CancelArgs {
    /// The batch, as `mcp-run runs` names it
    batch: String,
}

/// `mcp-run cancel`, which needs the batch's own model and key, as `resume` does.
pub async fn cancel(args: CancelArgs, command: &Command) -> Result<u8> {
    let store = command.store()?.read_only().await?;
    let job = batch_of(&args.batch, "cancel", &store).await?;
    go_on(
        Stopped::Batch(job),
        Args {
            cancels: true,
            ..Args::default()
        },
        command,
    )
    .await
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    if command.flags.no_journal {
        return Err(Error::new(
            Kind::Usage,
            "resume needs the journal; leave out --no-journal",
        ));
    }
    let store = command.store()?.read_only().await?;
    let stopped = match &args.id {
        Some(id) => find(id, &store).await?,
        None => store.last_stopped().await?.ok_or_else(|| {
            Error::new(Kind::Usage, "no run has stopped without finishing")
                .with_hint("`mcp-run runs` lists them all")
        })?,
    };
    go_on(stopped, args, command).await
}

pub async fn go_on(stopped: Stopped, args: Args, command: &Command) -> Result<u8> {
    let store = command.store()?.read_only().await?;
    let (job, ids) = match stopped {
        Stopped::Run(id) => match read(id, &store).await? {
            run if run.summary.mode == JobKind::Batch => (run.job, vec![id]),
            run => return resume_run(id, &run, args.answer, &store, command).await,
        },
        Stopped::Batch(job) if args.answer.is_some() => {
            (job, waiting_rows(job, args.all, &store).await?)
        }
        Stopped::Eval(_) if args.answer.is_some() => {
            return Err(Error::new(
                Kind::Usage,
                "--answer is for one run of an eval, which its halt names",
            ));
        }
        Stopped::Batch(job) | Stopped::Eval(job) => (job, args.only_runs.clone()),
    };
    let origin = store
        .batch_origin(job)
        .await?
        .ok_or_else(|| no_such(stopped))?;
    if !args.cancels && store.is_trigger(job).await? {
        let mut named = Vec::new();
        for id in ids {
            let mut decision = up::decision(&command.flags);
            decision.answer =
                address(args.answer.clone(), id, &read(id, &store).await?, &store).await?;
            named.push((id, decision));
        }
        let resume = up::Resume::new(job, named, &store, command).await?;
        if store.is_held(job) {
            return resume.hand_over(&store, command).await;
        }
        // These are for the events that have stopped, and each of those has them now.
        let (mut now, script) = (command.flags.clone(), origin.script.clone().into());
        (now.fresh, now.repeat_writes, now.refresh) = (false, false, false);
        let (earlier, command) = recall(job, origin, now, &store, command, true).await?;
        return resume
            .run_here(earlier.up.unwrap_or_default(), script, &command)
            .await;
    }
    let mut resume = Resume {
        batch: job,
        rows: HashMap::new(),
        only_these: !args.only_runs.is_empty() || !ids.is_empty() && command.flags.changes_setup(),
        changes_setup: command.flags.changes_setup(),
        cancels: args.cancels,
    };
    let mut now = command.flags.clone();
    if !ids.is_empty() {
        (now.fresh, now.repeat_writes) = (false, false);
    }
    for id in ids {
        let run = read(id, &store).await?;
        resume.only_these |= matches!(run.summary.status, Status::Done | Status::Refused);
        let decision = Decision {
            answer: address(args.answer.clone(), id, &run, &store).await?,
            repeat_writes: command.flags.repeat_writes,
            fresh: command.flags.fresh,
        };
        resume.rows.insert(id, decision);
    }
    let eval = store.eval_of(job).await?.map_or(job, |(eval, _)| eval);
    if eval != job && (now.fresh || now.repeat_writes) {
        let message = format!(
            "that batch is part of an eval, so give this flag to one run or to {}",
            Stopped::Eval(eval)
        );
        return Err(Error::new(Kind::Usage, message));
    }
    let (earlier, command) = recall(job, origin, now, &store, command, true).await?;
    drop(store);
    match (earlier.batch, earlier.eval) {
        (Some(args), _) => batch::run(args, &command, Some(resume)).await,
        (_, Some(_)) if args.cancels => Err(Error::new(
            Kind::Usage,
            "an eval has nothing with a provider",
        )),
        (_, Some(options)) => {
            resume.only_these = false;
            super::eval::run(options, &command, Some((eval, resume))).await
        }
        _ if args.cancels => Err(Error::new(
            Kind::Usage,
            "a trigger has nothing with a provider",
        )),
        _ => Err(Error::new(
            Kind::Store,
            "the batch's description is damaged",
        )),
    }
}

async fn read(id: RunId, store: &Store) -> Result<StoredRun> {
    store
        .run(id)
        .await?
        .ok_or_else(|| no_such(Stopped::Run(id)))
}

/// The halted rows that `--answer` is for: one, or with `all` any number.
async fn waiting_rows(job: JobId, all: bool, store: &Store) -> Result<Vec<RunId>> {
    let mut waiting = Vec::new();
    for id in store.unfinished_rows(job).await? {
        let run = read(id, store).await?;
        if run.summary.status == Status::Halted && addressee(id, &run, store).await?.is_some() {
            waiting.push(id);
        }
    }
    let list = format!(
        "`mcp-run runs {}` lists the rows that are not done",
        Stopped::Batch(job)
    );
    match waiting.len() {
        0 => {
            Err(Error::new(Kind::Usage, "no row of the batch waits for an answer").with_hint(list))
        }
        count if count > 1 && !all => {
            let message = format!("--answer is for one row of a batch, and {count} wait for one");
            Err(Error::new(Kind::Usage, message).with_hint(format!(
                "{list}; resume each by its own number, or add --all to give them all this answer"
            )))
        }
        _ => Ok(waiting),
    }
}

async fn resume_run(
    id: RunId,
    run: &StoredRun,
    answer: Option<String>,
    store: &Store,
    command: &Command,
) -> Result<u8> {
    let answer = address(answer, id, run, store).await?;
    let (origin, now) = (run.origin.clone(), command.flags.clone());
    let names_model = now.model.is_some();
    let (earlier, command) = recall(run.job, origin, now, store, command, false).await?;
    let host = command.host_on(command.config()?, command.store()?)?;
    // Read again, now that the secrets behind its placeholders are known.
    let run = read(id, &host.store).await?;
    let path = Path::new(&run.origin.script);
    let script = command.load(path)?;
    if let Some(chosen) = run.origin.chosen_model.as_ref().filter(|_| !names_model) {
        host.set_default_model(chosen)?;
    }
    let job = Job::reopen(&host, run.job, Some(crate::run::origin(&host, path))).await?;
    if command.flags.fresh {
        host.store.forget_effects(id).await?;
    }
    let notice = format!("Resuming run {id} of {}.", run.origin.script);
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
        record: earlier.record.as_ref(),
    };
    attended.run(&script, start).await.map(|(code, _)| code)
}

async fn address(
    text: Option<String>,
    id: RunId,
    run: &StoredRun,
    store: &Store,
) -> Result<Option<GivenAnswer>> {
    let Some(text) = text else {
        return Ok(None);
    };
    let to = addressee(id, run, store).await?.ok_or_else(|| {
        Error::new(
            Kind::Usage,
            format!("run {id} is not waiting for one answer"),
        )
        .with_hint(format!(
            "`mcp-run resume {id}` goes on, and says what it needs"
        ))
    })?;
    Ok(Some(GivenAnswer { to, text }))
}

/// What the run halted on, or else the one write that it left without a result.
async fn addressee(id: RunId, run: &StoredRun, store: &Store) -> Result<Option<Digest>> {
    if let Some(key) = run.error.as_ref().and_then(Error::awaited) {
        return Ok(Some(key));
    }
    let key_if_sent = |moment: Moment| (moment.state == State::Sent).then_some(moment.key);
    let keys = store.timeline(id, 0..u32::MAX, Requests::WithoutConversations, key_if_sent);
    let mut in_doubt = keys.await?.into_iter().flatten();
    Ok(in_doubt.next().filter(|_| in_doubt.next().is_none()))
}

/// The job's description, and a command that runs as it did, in its folder, but for the flags
/// that are given `now`.
async fn recall(
    job: JobId,
    origin: Origin,
    mut now: Flags,
    store: &Store,
    command: &Command,
    is_batch: bool,
) -> Result<(Description, Command)> {
    if origin.description.is_null() {
        return Err(Error::new(
            Kind::Usage,
            "that batch finished, and its journal has been pruned",
        ));
    }
    let config = now.config.as_ref().map(std::path::absolute).transpose();
    now.config = config.context(Kind::Usage, || "cannot find --config".into())?;
    let here = std::env::current_dir().unwrap_or_default();
    now.allow
        .iter_mut()
        .for_each(|grant| grant.start_from(&here));
    let earlier = serde_json::from_value(enter_folder(origin, is_batch)?);
    let mut earlier: Description =
        earlier.context(Kind::Store, || "the job's description is damaged".into())?;
    let mut before = earlier.flags.clone();
    if before.limits_spending() {
        before.deduct(
            store
                .spent_since(job, earlier.budget_since.unwrap_or(0))
                .await?,
        );
    }
    let earlier_config = before.config.clone();
    let mut flags = now.over(before);
    restore_secrets(&mut flags)?;
    let default_model = |config| {
        let flags = Flags {
            config,
            ..flags.clone()
        };
        Config::load(&flags.options())
            .ok()
            .as_ref()
            .and_then(DefaultModel::of)
    };
    let configured = default_model(flags.config.clone());
    let names_model = now.model.is_some()
        || (now.config.is_some() && configured != default_model(earlier_config));
    let model = earlier
        .model
        .take()
        .filter(|model| !names_model && Some(model) != configured.as_ref());
    // A model that has only ever failed is what the user has since corrected.
    if let Some(model) = model
        && !store.model_never_answered(job).await?
    {
        let model = model.moved_to(now.base_url.as_ref().and(configured.as_ref()));
        flags = model.restore(&flags)?.ok_or_else(|| {
            Error::new(
                Kind::Config,
                format!("the run's model, {model}, is no longer configured"),
            )
            .with_hint(
                "name one with --model; another model is asked, and paid, for every call again",
            )
        })?;
        flags.dialect = now.dialect.or(flags.dialect);
        let notice =
            format!("Keeping the run's model, {model}; --model and --base-url choose another.");
        command.terminal.show(Event::Notice(&notice));
    }
    let budget = flags.budget().flags();
    if budget != now.budget().flags() {
        let notice = format!("Keeping what is left of the budget: {}.", budget.join(" "));
        command.terminal.show(Event::Notice(&notice));
    }
    earlier.flags = flags;
    Ok((earlier.clone(), command.resuming(earlier, is_batch)))
}

/// Goes to the folder where the run began, and gives its description. If a batch's folder is gone,
/// we may be in its new place; the batch checks that by its rows.
fn enter_folder(origin: Origin, is_batch: bool) -> Result<Value> {
    let Origin {
        folder,
        script,
        mut description,
        ..
    } = origin;
    let Err(cause) = std::env::set_current_dir(&folder) else {
        return Ok(description);
    };
    let here = std::env::current_dir().unwrap_or_default();
    let script = Path::new(&script);
    if is_batch && script.strip_prefix(&folder).unwrap_or(script).is_file() {
        move_paths(&mut description, &folder, &here);
        return Ok(description);
    }
    let hint = match is_batch {
        true => "if that folder has moved, resume from its new place",
        false => "if that folder has moved, put a link to it in its old place",
    };
    let message = format!("cannot enter {folder}, where the run began: {cause}");
    Err(Error::new(Kind::Usage, message).with_hint(hint))
}

fn move_paths(value: &mut Value, from: &str, to: &Path) {
    match value {
        Value::String(text) => {
            if let Ok(rest) = Path::new(text).strip_prefix(from) {
                *text = to.join(rest).to_string_lossy().into_owned();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|it| move_paths(it, from, to)),
        Value::Object(fields) => fields.values_mut().for_each(|it| move_paths(it, from, to)),
        _ => {}
    }
}

/// A stored description has placeholders for its secrets.
fn restore_secrets(flags: &mut Flags) -> Result<()> {
    for (flag, values) in [
        ("--server", &flags.servers[..]),
        ("--base-url", flags.base_url.as_slice()),
    ] {
        if values
            .iter()
            .any(|value| secret::missing_in(value).is_some())
        {
            let message = format!("the run's {flag} held a secret, which was not stored");
            return Err(Error::new(Kind::Usage, message).with_hint(format!("give {flag} again")));
        }
    }
    if flags
        .set
        .iter()
        .any(|(_, value)| secret::missing_in(value).is_some())
    {
        Config::load(&flags.options())?;
        for (_, value) in &mut flags.set {
            *value = secret::fill_in(value).into_owned();
        }
    }
    Ok(())
}
