//! HTTP clients that load the system's TLS roots only when a URL needs them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use futures::FutureExt;
use parking_lot::Mutex;
use reqwest::StatusCode;
use reqwest::redirect::{Action, Attempt};
use rustls::ClientConfig;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_util::task::AbortOnDropHandle;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};
use url::{Host, Url};

pub const AGENT: &str = concat!("mcp-run/", env!("CARGO_PKG_VERSION"));
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Servers close a connection on which no request comes, some after ten seconds.
const LONGEST_UNUSED: Duration = Duration::from_secs(5);
const MAX_REDIRECTS: usize = 5;

/// All clients share it, so the roots are read once. Without it, building a client says what is wrong.
static TLS: LazyLock<Option<ClientConfig>> = LazyLock::new(|| {
    let provider = CryptoProvider::get_default().cloned();
    let provider = provider.unwrap_or_else(|| Arc::new(aws_lc_rs::default_provider()));
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let mut config = builder
        .ok()?
        .with_platform_verifier()
        .ok()?
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Some(config)
});

/// Does the slow part of a first TLS connection, for a thread that has nothing else to do.
pub fn prepare_tls() {
    // The first random bytes take the longest, in a build that seeds them by timing the processor.
    let seed = |tls: &ClientConfig| tls.crypto_provider().secure_random.fill(&mut [0]);
    TLS.as_ref().map(seed);
}

/// Builds a client that begins to connect to `url` now, and sends nothing until it is asked to.
///
/// Only a request makes reqwest connect. So one is made, and fails as its connection is set aside.
pub fn connecting(builder: reqwest::ClientBuilder, url: &Url) -> reqwest::Result<reqwest::Client> {
    let (began, sets_aside) = (Instant::now(), Arc::new(AtomicBool::new(true)));
    let (flag, early) = (Arc::clone(&sets_aside), Arc::new(Mutex::new(None)));
    let layer = tower::layer::layer_fn(move |connector: BoxCloneSyncService<_, _, BoxError>| {
        let (sets_aside, early) = (Arc::clone(&flag), Arc::clone(&early));
        tower::service_fn(move |destination| {
            let connect = connector.clone().oneshot(destination);
            if sets_aside.load(Ordering::Relaxed) {
                *early.lock() = Some(AbortOnDropHandle::new(tokio::spawn(connect)));
                return futures::future::err("set aside".into()).boxed();
            }
            let early = early.lock().take();
            let Some(early) = early.filter(|_| began.elapsed() < LONGEST_UNUSED) else {
                return connect.boxed();
            };
            // The script may have started the server since that failed.
            let is_past = early.is_finished();
            async move {
                match early.await? {
                    Err(_) if is_past => connect.await,
                    connected => connected,
                }
            }
            .boxed()
        })
    });
    let client = builder.connector_layer(layer).build()?;
    client.head(url.clone()).send().now_or_never();
    sets_aside.store(false, Ordering::Relaxed);
    Ok(client)
}

/// A builder for a client that will talk to `url`. Reading the roots takes longer than a whole run
/// against a plain `http://` endpoint, so such a client trusts none, and cannot follow a redirect
/// to `https://`.
pub fn builder(url: &Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent(AGENT)
        .connect_timeout(CONNECT_TIMEOUT);
    match url.scheme() {
        "http" => builder.tls_certs_only([]),
        _ => match &*TLS {
            Some(config) => builder.tls_backend_preconfigured(config.clone()),
            None => builder,
        },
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
