//! `mcp-run login`

use super::Command;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::mcp::LoginOptions;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The server's name; it can be left out if there is only one
    #[arg(value_name = "SERVER")]
    name: Option<String>,
    /// Ask for this scope too (repeatable)
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// Only print the address to open, for a machine with no browser
    #[arg(long)]
    no_browser: bool,
    /// Forget the server's tokens
    #[arg(long, conflicts_with_all = ["scopes", "no_browser"])]
    logout: bool,
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    let pool = command.pool()?;
    let names = pool.names();
    let server = match (&args.name, &names[..]) {
        (Some(name), _) => &pool.server(name).map_err(as_usage)?.name,
        (None, [only]) => *only,
        (None, _) => {
            let hint = format!("the servers are: {}", names.join(", "));
            return Err(Error::new(Kind::Usage, "name the server to log in to").with_hint(hint));
        }
    };
    let outcome = if args.logout {
        match pool.log_out(server).await? {
            true => "logged out of",
            false => "there was no login to",
        }
    } else {
        let options = LoginOptions {
            more_scopes: &args.scopes,
            visit: &|address| visit(address, !args.no_browser),
        };
        pool.log_in(server, options).await?;
        "logged in to"
    };
    let notice = format!("{outcome} `{server}`");
    command.terminal.show(Event::Notice(&notice));
    Ok(0)
}

/// A name that was typed on the command line is wrong usage, not a run that failed.
pub fn as_usage(mut error: Error) -> Error {
    error.kind = Kind::Usage;
    error
}

/// The address is written as it is, since a placeholder for a secret in it would break it.
fn visit(address: &str, open_browser: bool) {
    eprintln!("Open this address in a browser:\n\n{address}\n");
    eprintln!("If the browser is on another machine, it ends at a page that does not load.");
    eprintln!("Paste that page's address here.");
    if open_browser {
        let address = address.to_owned();
        // A browser that runs in the terminal blocks until it is closed.
        std::thread::spawn(move || webbrowser::open(&address));
    }
}
