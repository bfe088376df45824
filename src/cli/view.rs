//! `mcp-run view`

use super::Command;
use super::runs::{find, no_such};
use crate::config::Config;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::modes::view::Site;
use crate::store::Stopped;
use crate::terminal::write_stdout;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The run, batch or eval to open, as `mcp-run runs` names it
    id: Option<String>,
    /// Only print the address
    #[arg(long)]
    no_browser: bool,
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    if command.flags.no_journal {
        return Err(Error::new(
            Kind::Usage,
            "view shows the journal; leave out --no-journal",
        ));
    }
    // Loading it hides its secrets too, should one have been stored before it was configured.
    let _ = Config::load(&command.flags.options());
    let store = command.store()?.read_only().await?;
    let mut page = String::new();
    if let Some(id) = &args.id {
        let id = find(id, &store).await?;
        let stored = match id {
            Stopped::Run(run) => store.run(run).await?.map(|run| run.summary),
            Stopped::Batch(job) | Stopped::Eval(job) => store.batch(job).await?,
        };
        page = stored
            .filter(|it| it.id == id)
            .ok_or_else(|| no_such(id))?
            .id
            .to_string();
    }
    let site = Site::bind(store, &*command.terminal).await?;
    let address = site.address() + page.as_str();
    write_stdout(&format!("{address}\n"))?;
    command.terminal.show(Event::Notice(
        "Whoever has this address on this machine can read the journal. Ctrl-C stops serving it.",
    ));
    if !args.no_browser {
        // A browser that runs in the terminal blocks until it is closed.
        std::thread::spawn(move || webbrowser::open(&address));
    }
    site.serve().await.map(|()| 0)
}
