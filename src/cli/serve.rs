//! `mcp-run serve`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use super::Command;
use crate::data::error::Result;
use crate::data::ui::{Event, Ui};
use crate::mcp::serving::{self, HttpOptions, Listener};
use crate::modes::serve::{Catalog, Server};

/// How long the runs that a client leaves behind have to record how they stopped.
const LAST_RECORDS: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// Scripts, or folders of them. Each is a tool, named after its file
    #[arg(value_name = "SCRIPT", required_unless_present = "math")]
    scripts: Vec<PathBuf>,
    /// Serve the built-in add, subtract, multiply and divide
    #[arg(long, conflicts_with = "scripts")]
    math: bool,
    /// Listen on PORT (loopback) or HOST:PORT, in place of stdio. Clients must send MCP_RUN_TOKEN
    /// as a bearer token if it is set, and off loopback it must be
    #[arg(long, value_name = "ADDRESS")]
    http: Option<String>,
    /// A further name by which clients may call this server, as behind a proxy
    #[arg(long, value_name = "HOST", requires = "http")]
    allow_host: Vec<String>,
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    crate::system::output::treat_stderr_as_log();
    let (engine, terminal) = (command.engine(), command.terminal.clone());
    let (catalog, host) = if args.math {
        (Catalog::math(engine)?, command.bare_host()?)
    } else {
        let catalog = Catalog::load(engine, args.scripts.clone(), &terminal)?;
        let host = command.host()?;
        host.grants.protect_live_scripts(&args.scripts);
        (catalog, host)
    };
    let (service, requests) = serving::channel(catalog.offers(), catalog.may_change());
    let names: Vec<_> = catalog.offers().into_iter().map(|tool| tool.name).collect();
    let serving = format!("serving {}", names.join(", "));
    let server = Server {
        catalog,
        host,
        terminal,
    };
    let answering = tokio::task::spawn_local(server.answer(requests));

    if let Some(address) = args.http {
        let mut warnings = Vec::new();
        let environment = crate::config::environment(&command.flags.options(), &mut warnings)?;
        for warning in &warnings {
            command.terminal.show(Event::Warning(warning));
        }
        let listener = Listener::bind(HttpOptions {
            address,
            token: environment.first(&["MCP_RUN_TOKEN"]),
            hosts: args.allow_host,
        })
        .await?;
        let url = listener.url();
        command.terminal.tell(&format!("{serving} at {url}"));
        listener.serve(service).await?;
    } else {
        if std::io::stdin().is_terminal() {
            let advice = "an MCP client should start this command; or add --http PORT";
            command
                .terminal
                .tell(&format!("{serving} on stdio: {advice}"));
        }
        serving::serve_stdio(service).await?;
        drop(tokio::time::timeout(LAST_RECORDS, answering).await);
    }
    Ok(0)
}
