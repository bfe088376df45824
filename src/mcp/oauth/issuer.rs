//! Keeps a configured client secret from any issuer but its own. A server names its issuer itself,
//! and could otherwise name one that collects secrets.

use std::fs;
use std::io::ErrorKind;

use rmcp::transport::auth::AuthorizationMetadata;
use url::Url;

use crate::config::OAuth;
use crate::data::digest::Digest;
use crate::data::error::{Context, Error, Kind, Result};
use crate::system::home;
use crate::system::warning::warn;

/// Fails unless `metadata` is of the configured issuer, or else of the first that this client was
/// used with. A login from before issuers were noted tells that in `logged_in_at`.
pub fn check(
    server: &str,
    url: &Url,
    settings: &OAuth,
    metadata: &AuthorizationMetadata,
    logged_in_at: Option<String>,
) -> Result<()> {
    let named = metadata.issuer.as_ref().unwrap_or(&metadata.token_endpoint);
    // A trailing slash is not worth a refusal.
    let is_named = |issuer: &str| issuer.trim_end_matches('/') == named.trim_end_matches('/');
    let client = settings
        .client_id
        .as_ref()
        .or(settings.client_metadata_url.as_ref());
    let has_secret = client.filter(|_| settings.client_secret.is_some());
    let key = has_secret.map(|id| Digest::of(url.as_str().as_bytes()).and(id.as_bytes()));
    let noted = key.map(load).transpose()?.flatten();
    let earlier = noted.clone().or(logged_in_at.filter(|_| key.is_some()));
    if let Some(expected) = settings.issuer.clone().or(earlier).filter(|e| !is_named(e)) {
        let message = format!(
            "the server `{server}` names the issuer {named}, and its client belongs to {expected}; \
             nothing was sent there"
        );
        return Err(Error::new(Kind::Auth, message).with_hint(
            "if its provider confirms the move, set `issuer` in the server's `oauth` block",
        ));
    }
    if let Some(key) = key.filter(|_| noted.as_ref() != Some(named))
        && let Err(error) = save(key, named)
    {
        // A job whose disk is read-only still gets its token.
        warn(&format!(
            "{error}; set `issuer` in the `oauth` block of `{server}`"
        ));
    }
    Ok(())
}

fn load(key: Digest) -> Result<Option<String>> {
    let Ok(home) = home::path() else {
        return Ok(None);
    };
    let path = home.join("issuers").join(key.to_string());
    match fs::read_to_string(&path) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        read => (read.map(Some)).context(Kind::Auth, || format!("cannot read {}", path.display())),
    }
}

fn save(key: Digest, issuer: &str) -> Result<()> {
    let folder = home::create_private(home::path()?.join("issuers"))?;
    super::saved::write_private(&folder.join(key.to_string()), issuer.as_bytes())
}
