//! HTTP clients that load the system's TLS roots only when a URL needs them.

use reqwest::redirect::{Action, Attempt};
use url::Url;

const MAX_REDIRECTS: usize = 5;

/// A builder for a client that will talk to `url`. Reading the roots takes longer than a whole run
/// against a plain `http://` endpoint, so such a client trusts none, and cannot follow a redirect
/// to `https://`.
pub fn builder(url: &Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent(concat!("mcp-run/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(std::time::Duration::from_secs(15));
    match url.scheme() {
        "http" => builder.tls_certs_only([]),
        _ => builder,
    }
}

/// Another origin must not get our headers or a conversation, and other statuses turn a POST into
/// a GET.
pub fn follow_within_origin(attempt: Attempt<'_>) -> Action {
    let visited = attempt.previous();
    let within = visited.iter().all(|u| u.origin() == attempt.url().origin());
    match attempt.status().as_u16() {
        307 | 308 if within && visited.len() <= MAX_REDIRECTS => attempt.follow(),
        _ => attempt.stop(),
    }
}
