//! `mcp-run check`

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Command;
use crate::builtin::{Grants, Scope};
use crate::config::Config;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::grant::{Access, Grant, as_flags};
use crate::data::secret;
use crate::data::ui::{Event, Ui};
use crate::mcp::Pool;
use crate::modes::up::describe_trigger;
use crate::script::{self, NamedTool};
use crate::system::paths;
use crate::terminal::write_stdout;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// Scripts, or folders to search for them. Their modules and templates are checked with them
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Start no server, and so leave tools' names and arguments unchecked
    #[arg(long)]
    offline: bool,
    /// Print the script reference instead
    #[arg(long, conflicts_with = "paths")]
    reference: bool,
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    if args.reference {
        return write_stdout(&script::reference()).map(|()| 0);
    }
    let mut reports = Vec::new();
    for path in &args.paths {
        let check = |script: PathBuf| (script.clone(), command.engine().check(&script));
        let own = scripts_at(path)?.into_iter().map(check);
        reports.extend(script::without_modules(own.collect()));
    }
    let needs_servers = !args.offline && reports.iter().any(|(_, it)| !it.tools.is_empty());
    let pool = needs_servers.then(|| command.pool()).transpose()?;
    let needs_grants = reports.iter().any(|(_, it)| !it.needs.is_empty());
    let is_given = needs_grants.then(|| given_grants(command)).transpose()?;
    let mut findings = Vec::new();
    for (script, mut report) in reports {
        report
            .needs
            .retain(|need| is_given.as_ref().is_some_and(|is_given| !is_given(need)));
        report.needs.sort();
        report.needs.dedup();
        if !report.needs.is_empty() {
            let needs = format!("{} needs {}", script.display(), as_flags(&report.needs));
            command.terminal.show(Event::Notice(&needs));
        }
        match (report.trigger.as_ref()).map(|it| describe_trigger(&script, it)) {
            Some(Ok(when)) => command.terminal.show(Event::Notice(&when)),
            Some(Err(fault)) => report.findings.push(fault),
            None => {}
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
        let listed = findings.iter().map(for_programs).collect();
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

/// The scripts in a folder and below it, or the one file.
fn scripts_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_searched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') && !matches!(&*name, "node_modules" | "target")
    };
    let mut scripts = Vec::new();
    for entry in walkdir::WalkDir::new(path)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_searched)
    {
        let file = entry
            .context(Kind::Usage, || format!("cannot search {}", path.display()))?
            .into_path();
        let name = file.to_string_lossy();
        // A `.d.rhai` file describes functions to other tools, and is no script.
        if name.ends_with(".rhai") && !name.ends_with(".d.rhai") && file.is_file() {
            scripts.push(file.strip_prefix(".").unwrap_or(&file).to_owned());
        }
    }
    if scripts.is_empty() {
        return Err(Error::new(
            Kind::Usage,
            format!("there is no .rhai file in {}", path.display()),
        ));
    }
    Ok(scripts)
}

/// Tells whether the configuration or `--allow` gives what a script needs.
fn given_grants(command: &Command) -> Result<impl Fn(&Grant) -> bool> {
    let config = Config::load(&command.flags.options())?;
    let given = [config.grants, command.flags.allow.clone()].concat();
    let grants = Grants::new(config.project, given.clone(), true);
    Ok(move |need: &Grant| {
        let scope = Scope {
            grants: &grants,
            approved: &[],
            script_files: &Vec::<PathBuf>::new,
        };
        let covers = |value: &str| scope.covers(&Grant::new(need.access, value));
        match need.access {
            access if need.value == script::stands_for_unknown(access) => {
                given.iter().any(|it| it.access == access)
            }
            Access::Read | Access::Write => paths::real(Path::new(&need.value))
                .is_ok_and(|real| covers(&real.to_string_lossy())),
            Access::Net => covers(&need.value) || covers(&format!("{}:443", need.value)),
            Access::Run | Access::Env => covers(&need.value),
        }
    })
}

async fn ask_servers(pool: &Pool, named: &NamedTool) -> Vec<Error> {
    let server = named.server.as_ref().map(|(server, _)| server.as_str());
    let is_there = server.map_or(Ok(()), |server| pool.server(server).map(drop));
    let Some((name, _)) = named.tool.as_ref().filter(|_| is_there.is_ok()) else {
        return named.findings(is_there, None);
    };
    let tool = pool.find(server, name).await.map_err(|mut failure| {
        if failure.kind == Kind::UnknownTool {
            return failure;
        }
        failure.message = format!("cannot check `{name}`: {}", failure.message);
        failure.with_hint("`--offline` checks all that needs no server")
    });
    named.findings(is_there, Some(tool))
}

fn for_programs(finding: &Error) -> Value {
    let at = finding.location.as_ref();
    let mut listed = json!({
        "file": at.map(|at| &at.file),
        "line": at.map(|at| at.line),
        "column": at.map(|at| at.column),
        "kind": finding.kind,
        "message": finding.message,
        "hint": finding.hint,
    });
    if let Some(fix) = finding
        .data
        .as_ref()
        .filter(|data| data.get("last_line").is_some())
    {
        listed["fix"] = fix.clone();
    }
    secret::rewrite(&mut listed, secret::redact);
    listed
}
