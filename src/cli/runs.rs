//! `mcp-run runs`

use std::time::Duration;

use serde_json::{Value, json};

use super::Command;
use crate::data::effect::{State, describe, excerpt, json_of};
use crate::data::error::{Error, Kind, Result};
use crate::data::tool::ToolResult;
use crate::modes::chat;
use crate::store::{Moment, RETENTION, RunSummary, Stopped, Store, StoredRun};
use crate::terminal::{local_time, safe, table, write_stdout};

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// A run to show as a timeline, or a batch to show the unfinished rows of
    id: Option<String>,
    /// How many to list
    #[arg(
        short = 'n',
        long,
        value_name = "N",
        default_value_t = 20,
        conflicts_with = "id"
    )]
    limit: u32,
    /// List chats, with the names that --session takes
    #[arg(long, conflicts_with_all = ["id", "prune"])]
    sessions: bool,
    /// Forget finished runs that are older than AGE: 30d by default, 0 for all
    #[arg(long, value_name = "AGE", value_parser = super::flags::duration, conflicts_with = "id")]
    prune: Option<Option<Duration>>,
}

/// The run or batch that a number, `batch-N` or a batch's `--name` means.
pub async fn find(id: &str, store: &Store) -> Result<Stopped> {
    let numbered = match id.strip_prefix("batch-") {
        Some(job) => job.parse().map(Stopped::Batch),
        None => id.parse().map(Stopped::Run),
    };
    match numbered {
        Ok(found) => Ok(found),
        Err(_) => store.batch_named(id).await?.map(Stopped::Batch).ok_or_else(|| {
            Error::new(Kind::Usage, format!("there is no batch named {id}"))
                .with_hint("write a run's number, batch-N or a batch's --name, as `mcp-run runs` lists them")
        }),
    }
}

/// A run or a batch, as it is listed.
#[derive(serde::Serialize)]
struct Listed {
    #[serde(flatten)]
    run: RunSummary,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
}

impl Listed {
    async fn new(mut run: RunSummary, store: &Store) -> Result<Self> {
        let Stopped::Batch(job) = run.id else {
            return Ok(Self { run, name: None });
        };
        let pruned = store.count_pruned_rows(job).await?;
        if pruned > 0 {
            run.input["pruned"] = pruned.into();
        }
        let name = store.batch_name(job).await?;
        Ok(Self { run, name })
    }
}

pub fn no_such(id: Stopped) -> Error {
    Error::new(Kind::Usage, format!("there is no run {id}")).with_hint("`mcp-run runs` lists them")
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    let (json, text) = match args.prune {
        Some(age) => {
            let pruned = command.store()?.prune(age.unwrap_or(RETENTION)).await?;
            (
                json!({ "pruned": pruned }),
                format!("Finished runs forgotten: {pruned}\n"),
            )
        }
        None => look(&args, &command.store()?.read_only().await?).await?,
    };
    match command.flags.json {
        true => command.terminal.value(&json)?,
        false => write_stdout(&safe(&text))?,
    }
    Ok(0)
}

/// What `args` ask to see, as JSON and as text.
async fn look(args: &Args, store: &Store) -> Result<(Value, String)> {
    if args.sessions {
        let sessions = store.sessions(args.limit).await?;
        return Ok((json_of(&sessions), chat::session_table(&sessions)));
    }
    let Some(id) = &args.id else {
        let mut runs = Vec::new();
        for run in store.latest(args.limit).await? {
            runs.push(Listed::new(run, store).await?);
        }
        let text = match runs.is_empty() {
            true => "There are no runs yet.\n".into(),
            false => listing(&runs),
        };
        return Ok((json_of(&runs), text));
    };
    match find(id, store).await? {
        id @ Stopped::Run(run) => {
            let stored = store.run(run).await?.ok_or_else(|| no_such(id))?;
            let moments = store.timeline(run).await?;
            let mut json = run_json(&stored);
            json["effects"] = json_of(&moments);
            Ok((json, timeline(&stored, &moments)))
        }
        id @ Stopped::Batch(job) => {
            let batch = store.batch(job).await?.ok_or_else(|| no_such(id))?;
            let batch = Listed::new(batch, store).await?;
            let mut rows = Vec::new();
            for run in store.unfinished_rows(job).await? {
                rows.extend(store.run(run).await?);
            }
            let mut json = json_of(&batch);
            json["unfinished"] = rows.iter().map(run_json).collect();
            Ok((
                json,
                listing(&[batch]) + unfinished_rows(id, &rows).as_str(),
            ))
        }
    }
}

fn run_json(run: &StoredRun) -> Value {
    let mut json = json_of(&run.summary);
    json["vars"] = run.origin.vars.clone();
    json["attempts"] = run.attempt.into();
    json["value"] = run.value.clone();
    json["error"] = json_of(&run.error);
    json
}

fn listing(runs: &[Listed]) -> String {
    let rows = runs.iter().map(|Listed { run, name }| {
        [
            name.clone().unwrap_or_else(|| run.id.to_string()),
            local_time(run.started, "%Y-%m-%d %H:%M"),
            plain(&json_of(&run.status)),
            spending(run.tokens, run.cost),
            run.script.clone(),
            match (run.id, &run.input) {
                (Stopped::Batch(_), Value::Object(counts)) => {
                    let counts = counts
                        .iter()
                        .map(|(status, count)| format!("{count} {status}"));
                    format!("rows: {}", Vec::from_iter(counts).join(", "))
                }
                (_, input) => excerpt(&plain(input), 50),
            },
        ]
    });
    table(
        ["ID", "STARTED", "STATUS", "TOKENS", "SCRIPT", "INPUT"],
        rows,
    )
}

/// A row's error is whole if it names writes, since `--repeat-writes` sends what is listed here.
fn unfinished_rows(batch: Stopped, rows: &[StoredRun]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let why = |error: &Error| match error.kind {
        Kind::Halted | Kind::Tool => excerpt(&error.message, usize::MAX),
        _ if !error.named_writes.is_empty() => excerpt(&error.message, usize::MAX),
        _ => excerpt(&error.message, 200),
    };
    let lines = rows.iter().map(|row| {
        [
            row.summary.id.to_string(),
            plain(&json_of(&row.summary.status)),
            excerpt(&plain(&row.summary.input), 40),
            row.error.as_ref().map(why).unwrap_or_default(),
        ]
    });
    let mut text = format!("\n{}", table(["ID", "STATUS", "INPUT", "WHY"], lines));
    let errors = rows.iter().filter_map(|row| row.error.as_ref());
    let offers = |text: &str| text.contains("--repeat-writes");
    let with_writes = errors
        .filter(|error| offers(&error.message) || error.hint.as_deref().is_some_and(offers))
        .count();
    if with_writes > 0 {
        text += &format!(
            "\n`mcp-run resume {batch} --repeat-writes` sends the writes named above, for {with_writes} of the rows. \
             `mcp-run resume ID` takes --repeat-writes or --answer TEXT for one row.\n"
        );
    }
    text
}

fn timeline(run: &StoredRun, moments: &[Moment]) -> String {
    let RunSummary {
        id,
        script,
        status,
        started,
        input,
        tokens,
        cost,
        ..
    } = &run.summary;
    let mut text = format!(
        "Run {id} of {script}: {}, attempt {}, {}\nInput: {}\n\n",
        plain(&json_of(status)),
        run.attempt,
        local_time(*started, "%Y-%m-%d %H:%M:%S"),
        excerpt(&plain(input), 200),
    );
    let mut branches = Vec::new();
    let rows = moments.iter().map(|moment| {
        let how = match moment.replayed {
            _ if moment.last_attempt < run.attempt => "earlier",
            true => "replayed",
            false => "live",
        };
        if !moment.branch.is_empty() && !branches.contains(&&moment.branch) {
            branches.push(&moment.branch);
        }
        let branch = branches.iter().position(|branch| **branch == moment.branch);
        let branch = moment
            .label
            .clone()
            .or(branch.map(|index| (index + 1).to_string()));
        let branch = branch.map(|name| format!("[{name}] ")).unwrap_or_default();
        [
            local_time(moment.started, "%H:%M:%S"),
            format!("{} ms", moment.elapsed_ms),
            spending(moment.tokens, moment.cost),
            how.to_owned(),
            format!(
                "{branch}{} → {}",
                excerpt(&describe(&moment.request), 80),
                excerpt(&gist(moment), 80)
            ),
        ]
    });
    if !moments.is_empty() {
        text += &table(["AT", "TOOK", "TOKENS", "HOW", "EFFECT"], rows);
        text += "\n";
    }
    match &run.error {
        Some(error) => {
            text += &format!("Error: {error}\n");
            text.extend(error.hint.as_ref().map(|hint| format!("Hint: {hint}\n")));
        }
        None if run.value.is_null() => {}
        None => text += &format!("Value: {}\n", excerpt(&plain(&run.value), 400)),
    }
    if *tokens > 0 {
        text += &format!("Tokens: {}\n", spending(*tokens, *cost));
    }
    text
}

/// What an effect gave, in a few words.
fn gist(moment: &Moment) -> String {
    let result = &moment.result;
    let effect = moment.request["effect"].as_str().unwrap_or_default();
    match (moment.state, result) {
        (State::Sent, _) => "IN DOUBT: sent, with no result".into(),
        (State::Planned, _) => "waits in a plan".into(),
        (State::Suspended | State::Failed | State::Handled | State::Refused, _) => {
            format!("error: {}", plain(&result["message"]))
        }
        (_, Value::Null) => "done".into(),
        (_, Value::Array(items)) if effect.starts_with("list_") => {
            format!("{} listed", items.len())
        }
        _ if effect == "embed" => {
            format!(
                "{} embedded",
                result["vectors"].as_array().map_or(0, Vec::len)
            )
        }
        _ if effect == "chat" => match result["message"]["tool_calls"].as_array() {
            Some(calls) => format!(
                "calls {}",
                Vec::from_iter(calls.iter().map(|call| plain(&call["name"]))).join(", ")
            ),
            None => plain(&result["message"]["content"]),
        },
        _ => {
            let text = serde_json::from_value(result.clone())
                .ok()
                .map(|result: ToolResult| result.text());
            text.filter(|text| !text.is_empty())
                .unwrap_or_else(|| plain(result))
        }
    }
}

fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn spending(tokens: i64, cost: Option<f64>) -> String {
    match (tokens, cost) {
        (0, None) => "-".into(),
        (_, None) => tokens.to_string(),
        (_, Some(cost)) => format!("{tokens} (${cost:.4})"),
    }
}
