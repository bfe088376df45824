//! A login on disk: a private file for each server, and a lock beside it.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::data::digest::Digest;
use crate::data::error::{Context, Kind, Result};
use crate::data::secret;
use crate::system::home;
use crate::system::wait::{POLL, Wait};

/// A token is renewed this many seconds early, or at half its life if that is later.
const MARGIN: u64 = 30;

#[derive(Serialize, Deserialize)]
pub struct Login {
    pub credentials: StoredCredentials,
    /// The secret of a client that registered itself. A configured one stays in the configuration.
    pub client_secret: Option<String>,
    /// Leads a refresh to the same authorization server.
    pub challenge: Option<String>,
}

#[derive(Clone)]
pub struct Token {
    pub text: Arc<str>,
    pub scopes: Arc<[String]>,
    /// In seconds since the Unix epoch.
    pub renew_at: Option<u64>,
}

impl Token {
    /// Also hides the tokens from all output.
    pub fn read(credentials: &StoredCredentials, server: &str) -> Option<Self> {
        let response = serde_json::to_value(credentials.token_response.as_ref()?).ok()?;
        for key in ["access_token", "refresh_token", "id_token"] {
            let token = response[key].as_str().unwrap_or_default();
            secret::register(&format!("{server}.{key}"), token);
        }
        let life = response["expires_in"].as_u64();
        let renew_at = life.zip(credentials.token_received_at);
        Some(Self {
            text: response["access_token"].as_str()?.into(),
            scopes: credentials.granted_scopes.as_slice().into(),
            renew_at: renew_at.map(|(life, at)| at.saturating_add(life - MARGIN.min(life / 2))),
        })
    }

    pub fn is_expiring(&self) -> bool {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let now = now.unwrap_or_default().as_secs();
        self.renew_at.is_some_and(|renew_at| now >= renew_at)
    }
}

pub struct LoginFile {
    server: String,
    /// Of the name and the whole URL, so a token is never sent to another server of the same name.
    key: Digest,
}

impl LoginFile {
    pub fn new(server: &str, url: &Url) -> Self {
        Self {
            server: server.to_owned(),
            key: Digest::of(server.as_bytes()).and(url.as_str().as_bytes()),
        }
    }

    fn folder() -> Result<PathBuf> {
        Ok(home::path()?.join("tokens"))
    }

    fn path(&self, extension: &str) -> Result<PathBuf> {
        Ok(Self::folder()?.join(format!("{}.{extension}", self.key)))
    }

    pub fn exists(&self) -> bool {
        self.path("json").is_ok_and(|path| path.exists())
    }

    /// A damaged file counts as no login, which logging in again replaces.
    pub fn load(&self) -> Result<Option<Login>> {
        let Ok(path) = self.path("json") else {
            return Ok(None);
        };
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.context(Kind::Auth, || format!("cannot read {}", path.display()))?,
        };
        let login: Option<Login> = serde_json::from_slice(&bytes).ok();
        if let Some(client_secret) = login.as_ref().and_then(|l| l.client_secret.as_ref()) {
            secret::register(&format!("{}.client_secret", self.server), client_secret);
        }
        Ok(login)
    }

    pub fn save(&self, login: &Login) -> Result<()> {
        home::create_private(Self::folder()?)?;
        let json =
            serde_json::to_vec(login).context(Kind::Auth, || "cannot save the login".into())?;
        write_private(&self.path("json")?, &json)
    }

    /// Whether there was one.
    pub fn remove(&self) -> Result<bool> {
        let path = self.path("json")?;
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            removed => (removed.map(|()| true))
                .context(Kind::Auth, || format!("cannot remove {}", path.display())),
        }
    }

    /// Keeps other processes from changing the login until the file is dropped.
    pub async fn lock(&self) -> Result<File> {
        home::create_private(Self::folder()?)?;
        let path = self.path("lock")?;
        let failed = || format!("cannot lock {}", path.display());
        let file = File::create(&path).context(Kind::Auth, failed)?;
        let wait = Wait::new("a login, which another process has locked");
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => wait.check()?,
                locked => return locked.map(|()| file).context(Kind::Auth, failed),
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

/// Replaces the file whole, with one that only this user can read.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> anyhow::Result<()> {
        // It is made with mode 0600.
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().context(Kind::Auth, || format!("cannot write {}", path.display()))
}
