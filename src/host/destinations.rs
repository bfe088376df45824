//! A call belongs to its destination: a server's command, arguments, URL and plain settings.

use super::shared::Host;
use crate::data::error::{Error, Kind, Result};
use crate::store::{Destination, Owner, former_fingerprint};

impl Host {
    pub fn destinations(&self) -> Vec<Destination> {
        let servers = self
            .pool
            .names()
            .into_iter()
            .flat_map(|name| self.pool.server(name));
        let destination = |server: &crate::config::Server| Destination {
            server: server.name.clone(),
            fingerprint: Some(server.fingerprint()),
            description: server.describe_destination(),
        };
        servers.map(destination).collect()
    }

    /// Halts if `owner` has records from a server that has gone, or that leads elsewhere now.
    /// The records of a renamed server get its new name.
    pub async fn check_destinations(&self, owner: Owner) -> Result<()> {
        let (before, now) = (&self.store.destinations(owner).await?, self.destinations());
        let named =
            |among: &[Destination], name: &str| among.iter().position(|it| it.server == name);
        let mut added = Vec::from_iter(now.iter().filter(|it| named(before, &it.server).is_none()));
        for old in before {
            let namesake = named(&now, &old.server).map(|place| &now[place]);
            let is_same = |new: &Destination| {
                let former = || self.pool.server(&new.server).ok().map(former_fingerprint);
                old.fingerprint == new.fingerprint || old.fingerprint == former()
            };
            if namesake.is_some_and(|new| old.fingerprint.is_none() || is_same(new))
                || !self.store.has_records_from(owner, &old.server).await?
            {
                continue;
            }
            let twin = added
                .iter()
                .position(|new| namesake.is_none() && is_same(new));
            let only_added = (namesake.is_none() && added.len() == 1).then_some(0);
            if twin.is_none() && !self.settings.same_servers {
                return Err(elsewhere(owner, old, namesake));
            }
            if let Some(place) = twin.or(only_added) {
                let new = &added.remove(place).server;
                self.store.rename_server(owner, &old.server, new).await?;
            }
        }
        Ok(())
    }
}

fn elsewhere(owner: Owner, old: &Destination, namesake: Option<&Destination>) -> Error {
    let (what, anew) = match owner {
        Owner::Job(_) => ("batch", "--fresh, or a new --name,"),
        Owner::Trigger(_) => (
            "trigger",
            "`mcp-run resume NAME --fresh`, for the events that have stopped,",
        ),
        Owner::Run(_) => ("run", "--fresh"),
    };
    let now = namesake.map_or("is no longer configured".to_owned(), |new| {
        format!("is now {}", new.description)
    });
    let (server, then) = (&old.server, &old.description);
    let message = format!(
        "nothing was sent: this {what} has calls or a plan for the server `{server}`, which was {then}, and {now}"
    );
    Error::new(Kind::Halted, message).with_hint(format!(
        "if that is the same system, add --same-servers once; if it is another, {anew} starts over, \
         and sends every write to it"
    ))
}
