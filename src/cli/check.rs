//! `mcp-run check`

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Command;
use crate::data::error::{Error, Kind, Location, Result};
use crate::data::grant::as_flags;
use crate::data::ui::{Event, Ui};
use crate::mcp::Pool;
use crate::schema;
use crate::script::{self, NamedTool};
use crate::terminal::write_stdout;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The scripts; their modules and templates are checked with them
    #[arg(value_name = "SCRIPT", required_unless_present_any = ["reference", "definitions"])]
    scripts: Vec<PathBuf>,
    /// Start no server, and so leave tools' names and arguments unchecked
    #[arg(long)]
    offline: bool,
    /// Print the script reference instead
    #[arg(long, conflicts_with_all = ["scripts", "definitions"])]
    reference: bool,
    /// Print Rhai definitions for an editor instead
    #[arg(long, conflicts_with = "scripts")]
    definitions: bool,
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    if args.reference {
        return write_stdout(&script::reference()).map(|()| 0);
    } else if args.definitions {
        return write_stdout(&script::definitions()).map(|()| 0);
    }
    let scripts = args.scripts.iter();
    let reports: Vec<_> = scripts.map(|path| command.engine().check(path)).collect();
    let needs_servers = !args.offline && reports.iter().any(|report| !report.tools.is_empty());
    let pool = needs_servers.then(|| command.pool()).transpose()?;
    let mut findings = Vec::new();
    for (mut report, script) in reports.into_iter().zip(&args.scripts) {
        report.needs.sort();
        report.needs.dedup();
        if !report.needs.is_empty() {
            let needs = format!("{} needs {}", script.display(), as_flags(&report.needs));
            command.terminal.show(Event::Notice(&needs));
        }
        match command
            .engine()
            .load(script)
            .map(|it| crate::modes::up::describe_trigger(&it))
        {
            Ok(Ok(Some(when))) => command.terminal.show(Event::Notice(&when)),
            Ok(Err(fault)) => report.findings.push(fault),
            _ => {}
        }
        if let Some(pool) = &pool {
            for named in &report.tools {
                report.findings.extend(ask_servers(pool, named).await);
            }
        }
        report.sort();
        // Scripts may share a module.
        report.findings.retain(|new| !findings.contains(new));
        findings.append(&mut report.findings);
    }

    if command.flags.json {
        let listed = findings.iter().map(for_editors).collect();
        command.terminal.value(&listed)?;
    } else {
        findings
            .iter()
            .for_each(|found| command.terminal.error(found));
        let summary = match findings.len() {
            0 => "Found no mistakes.".to_owned(),
            1 => "Found 1 mistake.".to_owned(),
            count => format!("Found {count} mistakes."),
        };
        command.terminal.show(Event::Notice(&summary));
    }
    Ok(findings.iter().map(Error::exit_code).max().unwrap_or(0))
}

async fn ask_servers(pool: &Pool, named: &NamedTool) -> Vec<Error> {
    let at = |place: &Location, mut finding: Error| {
        finding.location = Some(place.clone());
        vec![finding]
    };
    if let Some((server, place)) = &named.server
        && let Err(unknown) = pool.server(server)
    {
        return at(place, unknown);
    }
    let Some((name, place)) = &named.tool else {
        return Vec::new();
    };
    let server = named.server.as_ref().map(|(server, _)| server.as_str());
    let tool = match pool.find(server, name).await {
        Ok(tool) => tool,
        Err(unknown) if unknown.kind == Kind::UnknownTool => return at(place, unknown),
        Err(mut failure) => {
            failure.message = format!("cannot check `{name}`: {}", failure.message);
            let hint = "`--offline` checks all that needs no server";
            return at(place, failure.with_hint(hint));
        }
    };
    let mut misfits = named.misfits(&tool);
    for misfit in &mut misfits {
        let signature = || format!("it takes {}", schema::signature(&tool));
        misfit.hint.get_or_insert_with(signature);
    }
    misfits
}

fn for_editors(finding: &Error) -> Value {
    let at = finding.location.as_ref();
    json!({
        "file": at.map(|at| &at.file),
        "line": at.map(|at| at.line),
        "column": at.map(|at| at.column),
        "kind": finding.kind,
        "message": crate::data::secret::redact(&finding.message),
        "hint": finding.hint.as_deref().map(crate::data::secret::redact),
    })
}
