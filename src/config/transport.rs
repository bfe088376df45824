//! How to reach a server.

use std::collections::BTreeMap;
use std::path::PathBuf;

use url::Url;

/// Every variable in it is expanded.
#[derive(Clone, Debug)]
pub enum Transport {
    Stdio {
        /// Found on the path, where it could be.
        program: PathBuf,
        args: Vec<String>,
        /// The child's whole environment.
        env: BTreeMap<String, String>,
        cwd: Option<PathBuf>,
    },
    Remote {
        url: Url,
        headers: Vec<(String, String)>,
        /// `None` tries streamable HTTP, then legacy SSE.
        legacy_sse: Option<bool>,
        oauth: Box<OAuth>,
    },
}

/// A server's `oauth` block.
#[derive(Clone, Debug, Default)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// The only authorization server to use.
    pub issuer: Option<String>,
    pub scopes: Vec<String>,
    pub redirect_uri: Option<String>,
    /// The URL of a client ID metadata document.
    pub client_metadata_url: Option<String>,
    /// `"grant": "client_credentials"`: no person logs in.
    pub client_credentials: bool,
    /// PEM, for `private_key_jwt`.
    pub private_key: Option<String>,
    pub signing_algorithm: Option<String>,
}
