//! `mcp-run view`

use url::Url;

use super::Command;
use super::runs::{find, no_such};
use crate::config::Config;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::modes::view::{Site, site_url};
use crate::store::{Stopped, Store};
use crate::terminal::write_stdout;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The run, batch, eval or chat to open, as `mcp-run runs` names it
    id: Option<String>,
    /// Only print the address
    #[arg(long)]
    no_browser: bool,
    /// Print an address at which a person can also answer questions, and approve or refuse writes
    #[arg(long)]
    approve: bool,
    /// Where your proxy or tunnel offers the pages to other machines, such as https://inbox.example.com
    #[arg(long, value_name = "URL", value_parser = site_url)]
    public_url: Option<Url>,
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
    let page = match &args.id {
        Some(id) => page_of(id, &store).await?,
        None if args.approve => "inbox".to_owned(),
        None => String::new(),
    };
    let is_public = args.public_url.is_some();
    let site = Site::bind(store, args.approve, args.public_url, &*command.terminal).await?;
    let address = site.pages.address() + page.as_str();
    write_stdout(&format!("{address}\n"))?;
    let (forward, place) = match is_public {
        true => (
            format!("Forward that site to {}. ", site.pages.local_address()),
            "",
        ),
        false => (String::new(), " on this machine"),
    };
    let more = if args.approve {
        ", and approve what waits in it"
    } else {
        ""
    };
    command.terminal.show(Event::Notice(&format!(
        "{forward}Whoever has this address{place} can read the journal{more}. Ctrl-C stops serving it."
    )));
    if !args.no_browser {
        // A browser that runs in the terminal blocks until it is closed.
        std::thread::spawn(move || webbrowser::open(&address));
    }
    site.serve().await.map(|()| 0)
}

async fn page_of(name: &str, store: &Store) -> Result<String> {
    let id = match (find(name, store).await, store.find_chat(name).await?) {
        (Err(_), Some(chat)) => return Ok(format!("chat-{chat}")),
        (id, _) => id?,
    };
    let stored = match id {
        Stopped::Run(run) => store.run(run).await?.map(|run| run.summary),
        Stopped::Batch(job) | Stopped::Eval(job) => store.batch(job).await?,
    };
    let stored = stored.filter(|it| it.id == id).ok_or_else(|| no_such(id))?;
    Ok(stored.id.to_string())
}
