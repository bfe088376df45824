//! A person's login: the authorization code grant, with PKCE.

use rmcp::transport::auth::{AuthError, OAuthClientConfig};
use url::Url;

use super::authority::{Authority, Exchange};
use super::callback::Callback;
use super::challenge::Challenge;
use super::saved::Login;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::mcp::link::Link;

const OFFLINE_ACCESS: &str = "offline_access";
const REGISTER_BY_HAND: &str = "register a client with the provider, and put its `client_id` and \
                                `redirect_uri` in the server's `oauth` block";

pub struct LoginOptions<'a> {
    /// Asked for beside those that were granted before.
    pub more_scopes: &'a [String],
    /// Sends the person to this address.
    pub visit: &'a (dyn Fn(&str) + Sync),
}

/// `earlier` is the login that this one replaces.
pub async fn authorize(
    authority: &Authority,
    challenge: Option<Challenge>,
    earlier: Option<Login>,
    options: LoginOptions<'_>,
    ui: &dyn Ui,
) -> Result<Login> {
    let failure = |cause: AuthError| authority.failure(cause);
    let header = challenge.as_ref().and_then(|given| given.header.clone());
    let mut exchange = (authority.discover(header.as_deref()).await).map_err(failure)?;
    if challenge.is_none() && exchange.is_guessed {
        return Err(Link::new(&authority.server).error(Kind::Auth, "does not ask for a login"));
    }
    let earlier = earlier.map(|login| login.credentials);
    let same_client = earlier
        .as_ref()
        .filter(|e| Some(&e.client_id) == authority.settings.client_id.as_ref());
    authority.check_issuer(&exchange, same_client.and_then(|e| e.issuer.clone()))?;
    let granted = earlier.map(|e| e.granted_scopes).unwrap_or_default();
    // Some providers have PKCE and do not say so. To register a client by hand is to vouch for it.
    let has_pkce = exchange.metadata.code_challenge_methods_supported.is_some();
    if !has_pkce && !exchange.is_guessed && authority.settings.client_id.is_none() {
        return Err(failure(AuthError::PkceUnsupported).with_hint(REGISTER_BY_HAND));
    }
    let scopes = scopes(authority, &exchange, granted, options.more_scopes).await;
    let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
    let callback = Callback::open(authority.settings.redirect_uri.as_deref()).await?;
    let client_secret = identify(authority, &mut exchange, &callback.redirect_uri, &scopes).await?;

    let manager = &exchange.manager;
    let address = manager.get_authorization_url(&scopes).await;
    let address = address.map_err(failure)?;
    let parsed = Url::parse(&address).map_err(|cause| authority.failure(cause))?;
    let state = parsed.query_pairs().find(|(key, _)| key == "state");
    let state = state.unwrap_or_default().1;
    if !scopes.is_empty() {
        let notice = format!("asking for the scopes: {}", scopes.join(" "));
        ui.show(Event::Notice(&notice));
    }
    (options.visit)(&address);

    let redirect = callback.receive(&state, ui).await?;
    let field = |name: &str| redirect.get(name).map(String::as_str);
    let Some(code) = field("code") else {
        // What another issuer says must not be shown (RFC 9207).
        let issuer = exchange.metadata.issuer.as_deref();
        let is_own = field("iss").is_none_or(|named| Some(named) == issuer);
        let why = field("error_description").or(field("error"));
        let why = why.filter(|_| is_own);
        let message = format!(
            "the login was refused: {}",
            why.unwrap_or("no reason given")
        );
        return Err(Error::new(Kind::Auth, message));
    };
    let exchanged = manager.exchange_code_for_token_with_issuer(code, &state, field("iss"));
    exchanged.await.map_err(failure)?;
    Ok(Login {
        credentials: exchange.credentials().await.map_err(failure)?,
        client_secret,
        challenge: header,
    })
}

/// The configured scopes, else those that the server names. More are added to what was granted.
async fn scopes(
    authority: &Authority,
    exchange: &Exchange,
    granted: Vec<String>,
    more: &[String],
) -> Vec<String> {
    let mut scopes = authority.settings.scopes.clone();
    if scopes.is_empty() {
        scopes = exchange.manager.select_initial_scopes(&[]).await;
    }
    if !more.is_empty() {
        scopes.extend(granted);
        scopes.extend_from_slice(more);
    }
    let mut supported = exchange.metadata.scopes_supported.iter().flatten();
    if !scopes.is_empty() && supported.any(|scope| scope == OFFLINE_ACCESS) {
        scopes.push(OFFLINE_ACCESS.to_owned());
    }
    scopes.sort_unstable();
    scopes.dedup();
    scopes
}

/// Says which client we are: the configured one, a metadata document, or a newly registered
/// one, whose secret is given back if it has any.
async fn identify(
    authority: &Authority,
    exchange: &mut Exchange,
    redirect_uri: &str,
    scopes: &[&str],
) -> Result<Option<String>> {
    let (settings, manager) = (&authority.settings, &mut exchange.manager);
    let fields = &exchange.metadata.additional_fields;
    let takes_documents = fields.get("client_id_metadata_document_supported");
    let takes_documents = takes_documents.is_some_and(|supported| supported == true);
    let document = settings.client_metadata_url.as_ref();
    if let Some(id) = (settings.client_id.as_ref()).or(document.filter(|_| takes_documents)) {
        let mut client = OAuthClientConfig::new(id, redirect_uri);
        client.client_secret = settings.client_secret.clone();
        let configured = manager.configure_client(client).map(|()| None);
        return configured.map_err(|cause| authority.failure(cause));
    }
    match manager
        .register_client("mcp-run", redirect_uri, scopes)
        .await
    {
        Ok(client) => Ok(client.client_secret),
        Err(cause) => Err(authority.failure(cause).with_hint(REGISTER_BY_HAND)),
    }
}
