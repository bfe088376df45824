//! The tokens that requests to a remote server carry, and their renewal.

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::transport::auth::StoredCredentials;
use tokio_util::task::TaskTracker;
use url::Url;

use super::authority::Authority;
use super::challenge::Challenge;
use super::login::{self, LoginOptions};
use super::saved::{Login, LoginFile, Token};
use crate::config::OAuth;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::ui::Ui;

pub struct Tokens {
    cache: Arc<TokenCache>,
    tasks: TaskTracker,
}

struct TokenCache {
    authority: Authority,
    file: LoginFile,
    /// `None` until the file has been read.
    token: Mutex<Option<Option<Token>>>,
    renewing: tokio::sync::Mutex<()>,
}

impl Tokens {
    pub fn new(server: &str, url: &Url, settings: OAuth, tasks: &TaskTracker) -> Self {
        let cache = TokenCache {
            file: LoginFile::new(server, url),
            authority: Authority::new(server, url, settings),
            token: Mutex::default(),
            renewing: tokio::sync::Mutex::default(),
        };
        Self {
            cache: Arc::new(cache),
            tasks: tasks.clone(),
        }
    }

    /// The token to send, renewed first if it is about to expire.
    pub async fn current(&self) -> Result<Option<Arc<str>>> {
        let Some(token) = self.cache.token()? else {
            return Ok(None);
        };
        if !token.is_expiring() {
            return Ok(Some(token.text));
        }
        // If this fails the token may still do, and a 401 brings the failure back.
        let renewed = self.renew(Some(&token.text), &Challenge::default()).await;
        Ok(renewed.ok().flatten().or(Some(token.text)))
    }

    /// Another token than the one that was refused, if one can be had without a person.
    pub async fn renew(
        &self,
        refused: Option<&str>,
        challenge: &Challenge,
    ) -> Result<Option<Arc<str>>> {
        let (cache, challenge) = (self.cache.clone(), challenge.clone());
        let refused = refused.map(str::to_owned);
        // A task of its own: a refresh token is spent once sent, so its successor must be saved
        // even if the request that needed it is cancelled.
        let renewal = async move { cache.renew(refused.as_deref(), challenge).await };
        let renewed = self.tasks.spawn(renewal).await;
        renewed.context(Kind::Auth, || "cannot renew the token".to_owned())?
    }

    pub async fn log_in(
        &self,
        challenge: Option<Challenge>,
        options: LoginOptions<'_>,
        ui: &dyn Ui,
    ) -> Result<()> {
        let cache = &self.cache;
        if cache.authority.settings.client_credentials {
            let challenge = challenge.unwrap_or_default();
            return cache.renew(None, challenge).await.map(drop);
        }
        let earlier = cache.file.load()?;
        let login = login::authorize(&cache.authority, challenge, earlier, options, ui).await?;
        let _locked = cache.file.lock().await?;
        cache.file.save(&login)?;
        cache.adopt(Some(&login.credentials));
        Ok(())
    }

    /// Whether there was a login.
    pub async fn log_out(&self) -> Result<bool> {
        let _locked = self.cache.file.lock().await?;
        self.cache.file.remove()
    }

    /// Adds to a refusal what the user can do about it.
    pub fn advise(&self, refusal: Error, challenge: &Challenge, has_headers: bool) -> Error {
        let authority = &self.cache.authority;
        if authority.settings.client_credentials {
            return refusal.with_hint("check the `oauth` block in its entry");
        }
        let mut command = vec!["mcp-run", "login", &authority.server];
        let missing = self.cache.missing_scopes(challenge);
        if challenge.forbidden {
            if missing.is_empty() {
                return refusal.with_hint("this account is not allowed to do that");
            }
            command.extend(missing.iter().flat_map(|scope| ["--scope", scope]));
        }
        let or_else = if has_headers {
            ", or check its `headers`"
        } else {
            ""
        };
        let command = shell_words::join(command);
        refusal.with_hint(format!(
            "run `{command}` (with the same --server or --config, if you gave one){or_else}"
        ))
    }
}

impl TokenCache {
    fn token(&self) -> Result<Option<Token>> {
        if let Some(known) = &*self.token.lock() {
            return Ok(known.clone());
        }
        let login = match self.authority.settings.client_credentials {
            true => None,
            false => self.file.load()?,
        };
        Ok(self.adopt(login.as_ref().map(|login| &login.credentials)))
    }

    fn adopt(&self, credentials: Option<&StoredCredentials>) -> Option<Token> {
        let token = credentials.and_then(|given| Token::read(given, &self.authority.server));
        *self.token.lock() = Some(token.clone());
        token
    }

    fn granted_scopes(&self) -> Vec<String> {
        let token = self.token().ok().flatten();
        token.map(|token| token.scopes.to_vec()).unwrap_or_default()
    }

    fn missing_scopes(&self, challenge: &Challenge) -> Vec<String> {
        let (mut wanted, granted) = (challenge.scopes(&self.authority.url), self.granted_scopes());
        wanted.retain(|scope| !granted.contains(scope));
        wanted
    }

    async fn renew(&self, refused: Option<&str>, challenge: Challenge) -> Result<Option<Arc<str>>> {
        let is_new = |token: &Token| Some(&*token.text) != refused && !token.is_expiring();
        let _alone = self.renewing.lock().await;
        if let Some(token) = self.token()?.filter(is_new) {
            return Ok(Some(token.text));
        }
        if self.authority.settings.client_credentials {
            let missing = self.missing_scopes(&challenge);
            if challenge.forbidden && missing.is_empty() {
                return Ok(None);
            }
            let scopes = [self.granted_scopes(), missing].concat();
            let granted = self.authority.grant_to_client(&challenge, scopes).await?;
            return Ok(self.adopt(Some(&granted)).map(|token| token.text));
        }

        if !self.file.exists() {
            return Ok(None);
        }
        // Another process may have logged in, or refreshed, or be about to.
        let _locked = self.file.lock().await?;
        let Some(login) = self.file.load()? else {
            return Ok(None);
        };
        if let Some(token) = self.adopt(Some(&login.credentials)).filter(is_new) {
            return Ok(Some(token.text));
        }
        if challenge.forbidden {
            return Ok(None);
        }
        let Some(credentials) = self.authority.refresh(&login).await? else {
            // Or else every request would try the same refresh token again.
            if let Some(Some(token)) = &mut *self.token.lock() {
                token.renew_at = None;
            }
            return Ok(None);
        };
        let login = Login {
            credentials,
            ..login
        };
        self.file.save(&login)?;
        Ok(self.adopt(Some(&login.credentials)).map(|token| token.text))
    }
}
