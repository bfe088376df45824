//! Logging in to a configured server, and out.

use super::Pool;
use super::link::Link;
use super::oauth::{LoginOptions, Tokens};
use super::transport::remote::Remote;
use crate::data::error::{Kind, Result};

impl Pool {
    pub async fn log_in(&self, server: &str, options: LoginOptions<'_>) -> Result<()> {
        let (remote, tokens) = self.tokens(server).await?;
        let challenge = remote.challenge(&Link::new(server)).await?;
        let ui = &*self.slot(server)?.opener.shared.ui;
        tokens.log_in(challenge, options, ui).await
    }

    /// Forgets the server's tokens, and says whether there were any.
    pub async fn log_out(&self, server: &str) -> Result<bool> {
        self.tokens(server).await?.1.log_out().await
    }

    async fn tokens(&self, server: &str) -> Result<(&Remote, &Tokens)> {
        let needless = |why| Link::new(server).error(Kind::Usage, format!("has no login: {why}"));
        let remote = self.slot(server)?.opener.remote().await?;
        let remote = remote.ok_or_else(|| needless("it is a local program"))?;
        let tokens = remote.tokens.as_ref();
        let tokens = tokens.ok_or_else(|| needless("its entry has an `Authorization` header"))?;
        Ok((remote, tokens))
    }
}
