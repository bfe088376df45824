//! The tools that each server last listed, kept for editors, which start no server.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use super::Pool;
use super::catalog::Catalog;
use super::slot::Listing;
use crate::config::Server;
use crate::data::effect::json_of;
use crate::data::error::Result;
use crate::data::secret;
use crate::data::tool::{Tool, Tools};
use crate::system::home;

pub struct LastListed(Catalog);

/// A server whose command, URL or settings have changed has another file.
fn file_of(server: &Server) -> Option<PathBuf> {
    let project = dunce::canonicalize(server.workspace()).ok()?;
    let key = server.fingerprint().and(server.name.as_bytes());
    let key = key.and(project.as_os_str().as_encoded_bytes());
    Some(home::path().ok()?.join(format!("tools/{key}.json")))
}

fn save(server: &Server, listing: &Listing) -> Option<()> {
    let (file, mut tools) = (file_of(server)?, json_of(&listing.tools));
    secret::rewrite(&mut tools, secret::redact);
    let text = tools.to_string();
    if std::fs::read_to_string(&file).is_ok_and(|saved| saved == text) {
        return Some(());
    }
    let folder = home::create_private(file.parent()?.to_owned()).ok()?;
    let mut new = tempfile::NamedTempFile::new_in(folder).ok()?;
    new.write_all(text.as_bytes()).ok()?;
    new.persist(file).ok().map(drop)
}

fn read(server: &Server) -> Option<Arc<Listing>> {
    let tools: Vec<Tool> = serde_json::from_slice(&std::fs::read(file_of(server)?).ok()?).ok()?;
    let mut listing = Listing::default();
    listing.tools.extend(
        tools
            .into_iter()
            .filter(|tool| server.offers(&tool.own_name)),
    );
    Some(Arc::new(listing))
}

impl Pool {
    /// A listing that cannot be saved costs only an editor's hints, so that is no error.
    pub fn save_listings(&self) {
        for slot in self.names().into_iter().flat_map(|name| self.slot(name)) {
            slot.last_listing()
                .and_then(|listing| save(slot.server(), &listing));
        }
    }

    /// It starts no server.
    pub fn last_listed(&self) -> LastListed {
        let servers = self.names().into_iter().flat_map(|name| self.server(name));
        LastListed(Catalog::new(servers.map(read).collect()))
    }
}

impl LastListed {
    pub fn tools(&self) -> Tools {
        self.0.all.clone()
    }

    /// `server` is the key of its entry. `None` if a server that was never listed may have the tool.
    pub fn find(&self, server: Option<&str>, name: &str) -> Option<Result<Arc<Tool>>> {
        let is_complete = self.0.sources.iter().all(Option::is_some)
            || self.0.all.iter().any(|tool| Some(&*tool.server) == server);
        let unknown = || is_complete.then(|| Err(self.0.unknown(server, name)));
        self.0.find(server, name).transpose().or_else(unknown)
    }
}
