//! How a server asks for a token.

use rmcp::transport::auth::WWWAuthenticateParams;
use url::Url;

/// A 401 or a 403.
#[derive(Clone, Default)]
pub struct Challenge {
    pub forbidden: bool,
    /// `WWW-Authenticate`.
    pub header: Option<String>,
}

impl Challenge {
    pub(super) fn scopes(&self, url: &Url) -> Vec<String> {
        let header = self.header.as_deref().unwrap_or_default();
        let scopes = WWWAuthenticateParams::parse(header, url).scope;
        let scopes = scopes.unwrap_or_default();
        scopes.split_whitespace().map(str::to_owned).collect()
    }
}
