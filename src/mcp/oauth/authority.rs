//! A server's authorization server: finding it, and the grants that need no person.

use std::net::IpAddr;

use futures::future::OptionFuture;
use reqwest::redirect::Policy;
use std::time::Duration;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationMetadataSource,
    ClientCredentialsConfig, CredentialStore, InMemoryCredentialStore, JwtSigningAlgorithm,
    OAuthClientConfig, StoredCredentials,
};
use url::Url;

use super::challenge::Challenge;
use super::issuer;
use super::saved::Login;
use crate::config::OAuth;
use crate::data::error::{Error, Kind, Result};
use crate::mcp::link::Link;
use crate::mcp::response::{read_body, shown};
use crate::system::http::is_loopback;

const REQUEST_TIME: Duration = Duration::from_secs(30);

pub struct Authority {
    pub server: String,
    /// Without its query, which is a secret that the authorization server must not see.
    pub url: Url,
    pub settings: OAuth,
}

/// rmcp's side of one exchange. It keeps credentials in `store`, and we take them from there.
pub struct Exchange {
    pub manager: AuthorizationManager,
    pub metadata: AuthorizationMetadata,
    /// The server published nothing, so the endpoints are the defaults of 2025-03-26.
    pub is_guessed: bool,
    store: InMemoryCredentialStore,
}

impl Exchange {
    pub async fn credentials(&self) -> Result<StoredCredentials, AuthError> {
        let stored = self.store.load().await?;
        stored.ok_or(AuthError::AuthorizationRequired)
    }
}

impl Authority {
    pub fn new(server: &str, url: &Url, settings: OAuth) -> Self {
        Self {
            server: server.to_owned(),
            url: shown(url).parse().unwrap_or_else(|_| url.clone()),
            settings,
        }
    }

    pub fn failure(&self, cause: impl Into<anyhow::Error>) -> Error {
        let (server, cause) = (&self.server, cause.into());
        let message = format!("cannot get a token for the server `{server}`: {cause:#}");
        Error::new(Kind::Auth, message)
    }

    pub async fn discover(&self, challenge: Option<&str>) -> Result<Exchange, AuthError> {
        let mut manager = self.manager().await?;
        let (metadata, is_guessed) = match manager.resolve_metadata_from_challenge(challenge).await
        {
            Ok(found) => {
                let is_guessed =
                    found.source == AuthorizationMetadataSource::LegacyEndpointFallback;
                (found.metadata, is_guessed)
            }
            Err(mismatch) => (self.own_metadata(&mismatch).await.ok_or(mismatch)?, false),
        };
        for endpoint in [&metadata.authorization_endpoint, &metadata.token_endpoint] {
            if !self.may_use(&endpoint.parse()?) {
                let why = format!("the endpoint {endpoint} does not use HTTPS");
                return Err(AuthError::MetadataError(why));
            }
        }
        let store = InMemoryCredentialStore::new();
        manager.set_metadata(metadata.clone());
        manager.set_credential_store(store.clone());
        Ok(Exchange {
            manager,
            metadata,
            is_guessed,
            store,
        })
    }

    /// rmcp's own HTTP client refuses to be led to private addresses, unless the URL spells one out. A
    /// configured name that stands for one must work as well.
    async fn manager(&self) -> Result<AuthorizationManager, AuthError> {
        let name = self.url.domain().filter(|_| !is_loopback(&self.url));
        let found = OptionFuture::from(name.map(|name| tokio::net::lookup_host((name, 0)))).await;
        let addresses = Vec::from_iter(found.and_then(Result::ok).into_iter().flatten());
        let all = |holds: fn(IpAddr) -> bool| {
            !addresses.is_empty() && addresses.iter().all(|it| holds(it.ip()))
        };
        if all(is_private) {
            return AuthorizationManager::new_allowing_private_addresses(self.url.clone()).await;
        }
        let mut manager = AuthorizationManager::new(self.url.clone()).await?;
        if let Some(name) = name.filter(|_| all(|address| address.is_loopback())) {
            // Pinned, so that the server which leads us on is really on this machine.
            let client = reqwest::Client::builder()
                .resolve_to_addrs(name, &addresses)
                .redirect(Policy::none());
            manager.with_client(client.timeout(Duration::from_secs(30)).build()?)?;
        }
        Ok(manager)
    }

    /// Call before the configured client is used with an authorization server.
    pub fn check_issuer(&self, exchange: &Exchange, logged_in_at: Option<String>) -> Result<()> {
        let Self {
            server,
            url,
            settings,
        } = self;
        issuer::check(server, url, settings, &exchange.metadata, logged_in_at)
    }

    fn may_use(&self, endpoint: &Url) -> bool {
        let is_plain_too = self.url.scheme() == "http" && self.url.host() == endpoint.host();
        let is_local = is_loopback(&self.url) && is_loopback(endpoint);
        endpoint.scheme() == "https" || endpoint.scheme() == "http" && (is_plain_too || is_local)
    }

    /// Under 2025-03-26 the metadata is at the server's root whatever path its issuer has, which
    /// rmcp takes for a mismatch. That is safe to accept only within the server's own origin.
    async fn own_metadata(&self, mismatch: &AuthError) -> Option<AuthorizationMetadata> {
        let AuthError::AuthorizationServerMismatch {
            expected_issuer,
            received_issuer,
        } = mismatch
        else {
            return None;
        };
        let root = self.url.join("/").ok()?;
        let is_own = Url::parse(expected_issuer).ok()? == root
            && Url::parse(received_issuer).ok()?.origin() == root.origin();
        let url = root.join(".well-known/oauth-authorization-server");
        let url = url.ok().filter(|_| is_own)?;
        let client = crate::system::http::builder(&url).redirect(reqwest::redirect::Policy::none());
        let client = client.timeout(REQUEST_TIME).build().ok()?;
        let response = client.get(url).send().await.ok()?;
        let body = read_body(&Link::new(&self.server), response).await.ok()?;
        let metadata: AuthorizationMetadata = serde_json::from_str(&body).ok()?;
        (metadata.issuer.as_ref() == Some(received_issuer)).then_some(metadata)
    }

    /// `None` if only a new login will do. rmcp sends nothing to another issuer than the login's.
    pub async fn refresh(&self, login: &Login) -> Result<Option<StoredCredentials>> {
        let refresh = async {
            let mut exchange = self.discover(login.challenge.as_deref()).await?;
            let client_id = &login.credentials.client_id;
            let mut client = OAuthClientConfig::new(client_id, self.url.as_str());
            let is_configured = self.settings.client_id.as_ref() == Some(client_id);
            let configured = self
                .settings
                .client_secret
                .clone()
                .filter(|_| is_configured);
            client.client_secret = configured.or(login.client_secret.clone());
            exchange.manager.configure_client(client)?;
            exchange.store.save(login.credentials.clone()).await?;
            exchange.manager.refresh_token().await?;
            exchange.credentials().await
        };
        match refresh.await {
            Ok(credentials) => Ok(Some(credentials)),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
            Err(cause) => {
                let command = shell_words::join(["mcp-run", "login", &self.server]);
                let hint = format!("try again, or run `{command}`");
                Err(self.failure(cause).with_hint(hint))
            }
        }
    }

    /// The client credentials grant. Configured scopes come before those that the server names.
    pub async fn grant_to_client(
        &self,
        challenge: &Challenge,
        named_scopes: Vec<String>,
    ) -> Result<StoredCredentials> {
        let configured = Some(self.settings.scopes.clone()).filter(|scopes| !scopes.is_empty());
        let scopes = configured.unwrap_or(named_scopes);
        let client = self.client(scopes.clone())?;
        let exchange = self.discover(challenge.header.as_deref()).await;
        let mut exchange = exchange.map_err(|cause| self.failure(cause))?;
        self.check_issuer(&exchange, None)?;
        let mut grant = async move || {
            let manager = &mut exchange.manager;
            manager.validate_client_credentials_metadata(&client)?;
            manager.configure_client_credentials(&client)?;
            manager.exchange_client_credentials(&client).await?;
            exchange.credentials().await
        };
        // rmcp's future for this is not `Send`, so it is made and run on one thread.
        let runtime = tokio::runtime::Handle::current();
        let granted = tokio::task::spawn_blocking(move || runtime.block_on(grant())).await;
        let granted = granted.map_err(|cause| self.failure(cause))?;
        let hint = "check the `oauth` block in its entry";
        let mut granted = granted.map_err(|cause| self.failure(cause).with_hint(hint))?;
        // A provider need not name the scopes when it grants all that were asked for.
        if granted.granted_scopes.is_empty() {
            granted.granted_scopes = scopes;
        }
        Ok(granted)
    }

    fn client(&self, scopes: Vec<String>) -> Result<ClientCredentialsConfig> {
        let (settings, resource) = (self.settings.clone(), Some(self.url.to_string()));
        let invalid = |what: &str| {
            let message = format!("the `oauth` block of the server `{}` {what}", self.server);
            Error::new(Kind::Config, message)
        };
        match (
            settings.client_id,
            settings.private_key,
            settings.client_secret,
        ) {
            (Some(client_id), Some(key), _) => Ok(ClientCredentialsConfig::PrivateKeyJwt {
                client_id,
                signing_key: key.into_bytes(),
                signing_algorithm: match settings.signing_algorithm.as_deref() {
                    None | Some("RS256") => JwtSigningAlgorithm::RS256,
                    Some("RS384") => JwtSigningAlgorithm::RS384,
                    Some("RS512") => JwtSigningAlgorithm::RS512,
                    Some("ES256") => JwtSigningAlgorithm::ES256,
                    Some("ES384") => JwtSigningAlgorithm::ES384,
                    _ => return Err(invalid("must sign by RS256, RS384, RS512, ES256 or ES384")),
                },
                token_endpoint_audience: None,
                scopes,
                resource,
            }),
            (Some(client_id), None, Some(client_secret)) => {
                Ok(ClientCredentialsConfig::ClientSecret {
                    client_id,
                    client_secret,
                    scopes,
                    resource,
                })
            }
            _ => Err(invalid(
                "needs `client_id`, and `client_secret` or `private_key`",
            )),
        }
    }
}

/// Also the range that carriers and overlay networks share.
fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_private() || matches!(v4.octets(), [100, 64..=127, ..]),
        IpAddr::V6(v6) => v6.is_unique_local(),
    }
}
