//! What a script may reach on the machine, as `--allow` says it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::data::message::variant;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
    Net,
    Run,
    Env,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Grant {
    pub access: Access,
    /// A path, a host, a program or a variable's name.
    pub value: String,
}

impl Grant {
    pub fn new(access: Access, value: impl Into<String>) -> Self {
        let value = value.into();
        Self { access, value }
    }

    /// What a request to `url` needs.
    pub fn for_url(url: &url::Url) -> Self {
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        Self::new(Access::Net, format!("{host}:{port}"))
    }

    pub fn is_path(&self) -> bool {
        matches!(self.access, Access::Read | Access::Write)
    }

    /// Makes a path start from `folder`. A program's bare name is no path.
    pub fn start_from(&mut self, folder: &std::path::Path) {
        let is_program_path = self.access == Access::Run && self.value.contains(['/', '\\']);
        if (self.is_path() || is_program_path) && !self.value.starts_with('~') {
            self.value = folder.join(&self.value).to_string_lossy().into_owned();
        }
    }

    /// The host and port of a `net` grant.
    pub fn address(&self) -> Option<(url::Host, Option<u16>)> {
        let (host, port) = match self.value.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (&*self.value, None),
        };
        let host = url::Host::parse(host)
            .ok()
            .filter(|_| !host.contains('*'))?;
        Some((host, port))
    }
}

impl FromStr for Grant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('=').filter(|(_, value)| !value.is_empty());
        let (access, value) = parts.ok_or("write it as KIND=VALUE, such as write=reports")?;
        let access = variant(access).ok_or("the kinds are read, write, net, run and env")?;
        let grant = Self::new(access, value);
        match access == Access::Net && grant.address().is_none() {
            true => Err("name one host, with or without a port, such as api.example.com"),
            false => Ok(grant),
        }
    }
}

/// As it is typed in a shell.
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let access = format!("{:?}", self.access).to_lowercase();
        write!(f, "--allow {access}={}", shell_words::quote(&self.value))
    }
}

pub fn as_flags(grants: &[Grant]) -> String {
    Vec::from_iter(grants.iter().map(Grant::to_string)).join(" ")
}
