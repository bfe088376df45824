//! HTTP clients that load the system's TLS roots only when a URL needs them.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::redirect::{Action, Attempt};
use url::{Host, Url};

pub const AGENT: &str = concat!("mcp-run/", env!("CARGO_PKG_VERSION"));
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 5;

/// A builder for a client that will talk to `url`. Reading the roots takes longer than a whole run
/// against a plain `http://` endpoint, so such a client trusts none, and cannot follow a redirect
/// to `https://`.
pub fn builder(url: &Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent(AGENT)
        .connect_timeout(CONNECT_TIMEOUT);
    match url.scheme() {
        "http" => builder.tls_certs_only([]),
        _ => builder,
    }
}

/// Another origin must not get our headers or a conversation.
pub fn follow_within_origin(attempt: Attempt<'_>) -> Action {
    let visited = attempt.previous();
    let within = visited.iter().all(|u| u.origin() == attempt.url().origin());
    match keeps_body(attempt.status()) && within && visited.len() <= MAX_REDIRECTS {
        true => attempt.follow(),
        false => attempt.stop(),
    }
}

/// Other redirects turn a POST into a GET.
fn keeps_body(status: StatusCode) -> bool {
    matches!(status.as_u16(), 307 | 308)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// `Retry-After`, in seconds or as a date.
pub fn retry_after(headers: &http::HeaderMap) -> Option<Duration> {
    let text = headers.get(http::header::RETRY_AFTER)?.to_str().ok()?;
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).ok();
    let seconds = text.parse().ok().map(Duration::from_secs);
    seconds.or_else(|| until(httpdate::parse_http_date(text).ok()?))
}
