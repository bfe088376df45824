//! Sends a request to a model's endpoint.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, InvalidHeaderValue,
    LOCATION, SERVER,
};
use reqwest::{Method, RequestBuilder};
use url::Url;

use super::connections::Connections;
use super::failure;
use super::limits::{self, Observer};
use super::response::{self, Answer, cannot_connect, connection_lost};
use crate::config::models::{Provider, Remote, Wire};
use crate::data::error::{Context, Error, Kind, Result};
use crate::system::awake::timeout;
use crate::system::http;
use crate::system::runtime::apart;

/// The version that takes a temperature, and that gateways know.
const ANTHROPIC_VERSION: &str = "2023-06-01";

pub struct Endpoint {
    remote: Remote,
    /// The longest silence.
    pub timeout: Duration,
    connections: Connections,
    has_accepted_the_key: AtomicBool,
    /// It has refused the key in its API's own header, and has taken it as a bearer's token.
    wants_bearer: AtomicBool,
}

/// A base URL without its password and query.
pub fn shown(url: &Url) -> String {
    let origin = url.origin().ascii_serialization();
    origin + url.path().trim_end_matches('/')
}

impl Endpoint {
    pub fn new(remote: Remote, timeout: Duration) -> Self {
        Self {
            remote,
            timeout,
            connections: Connections::default(),
            has_accepted_the_key: AtomicBool::new(false),
            wants_bearer: AtomicBool::new(false),
        }
    }

    /// Only over TLS, whose handshake is worth doing beside other work, and if a request could be sent.
    pub async fn connect_early(&self) {
        if self.remote.base_url.scheme() == "https" && self.remote.key.is_ok() {
            apart(http::prepare_tls).await;
            self.connections.open_early(&self.remote.base_url);
        }
    }

    /// Posts JSON. Gives the answer, if its status is a success.
    pub async fn send(&self, path: &str, body: Bytes, observer: &dyn Observer) -> Result<Answer> {
        let json = HeaderValue::from_static("application/json");
        let with_body = |request: RequestBuilder| request.header(CONTENT_TYPE, json).body(body);
        let answer = self
            .request(Method::POST, path, with_body, self.timeout)
            .await?;
        observer.answered(
            answer.status().is_success(),
            limits::reported(answer.headers()),
        );
        self.accepted(answer).await
    }

    /// Any answer. `path` follows the base URL.
    pub async fn request(
        &self,
        method: Method,
        path: &str,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
        patience: Duration,
    ) -> Result<Answer> {
        let mut url = self.remote.base_url.clone();
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        let client = self.connections.take(&url)?;
        let request = complete(client.request(method, url));
        let key_header = self.key_header(path);
        // Some gateways take only a bearer's token, and others refuse a request that has both.
        let may_be_gateway = key_header != AUTHORIZATION
            && !self.has_accepted_the_key.load(Ordering::Relaxed)
            && Provider::at(&self.remote.base_url).is_none();
        let spare = may_be_gateway.then(|| request.try_clone()).flatten();
        let mut answer =
            answer_to(request.headers(self.headers(path, key_header)?), patience).await?;
        if let Some(request) = spare.filter(|_| is_key_refused(&answer)) {
            let request = request.headers(self.headers(path, AUTHORIZATION)?);
            let second = Box::pin(answer_to(request, patience)).await?;
            if !is_key_refused(&second) {
                self.wants_bearer.store(true, Ordering::Relaxed);
                answer = second;
            }
        }
        self.connections.hold(client, &mut answer);
        Ok(answer)
    }

    pub async fn accepted(&self, answer: Answer) -> Result<Answer> {
        if !answer.status().is_success() {
            return Err(Box::pin(self.refusal(answer)).await);
        }
        self.has_accepted_the_key.store(true, Ordering::Relaxed);
        Ok(answer)
    }

    /// The one header that carries the key.
    fn key_header(&self, path: &str) -> HeaderName {
        let is_deployment = self.remote.base_url.path().contains("/openai/deployments/");
        match &self.remote.key {
            _ if self.wants_bearer.load(Ordering::Relaxed) => AUTHORIZATION,
            Ok(Some(_)) if path.starts_with(Wire::Messages.path()) => {
                HeaderName::from_static("x-api-key")
            }
            // Azure takes an Entra token, which is a JWT, as a bearer's.
            Ok(Some(key)) if is_deployment && !key.value.starts_with("eyJ") => {
                HeaderName::from_static("api-key")
            }
            _ => AUTHORIZATION,
        }
    }

    fn headers(&self, path: &str, key_header: HeaderName) -> Result<HeaderMap> {
        let mut headers = HeaderMap::with_capacity(8);
        let accepted = HeaderValue::from_static("application/json, text/event-stream");
        headers.insert(ACCEPT, accepted);
        if path.starts_with(Wire::Messages.path()) {
            headers.insert(
                "anthropic-version",
                HeaderValue::from_static(ANTHROPIC_VERSION),
            );
        }
        let own = self.remote.headers.as_ref().map_err(Error::clone)?;
        if let Some(key) = self.remote.key.as_ref().map_err(Error::clone)? {
            let scheme = if key_header == AUTHORIZATION {
                "Bearer "
            } else {
                ""
            };
            let value = private(&format!("{scheme}{}", key.value))
                .context(Kind::Auth, || format!("{} does not hold a key", key.place))?;
            headers.insert(key_header, value);
        }
        for (name, value) in own {
            let invalid = || format!("the model's header `{name}` is not valid");
            let name = HeaderName::try_from(name).context(Kind::Config, invalid)?;
            headers.insert(name, private(value).context(Kind::Config, invalid)?);
        }
        Ok(headers)
    }

    fn redirection(&self, answer: &Answer) -> Option<Url> {
        let to = header(answer, LOCATION.as_str()).filter(|_| answer.status().is_redirection())?;
        answer.url().join(to).ok()
    }

    async fn refusal(&self, mut answer: Answer) -> Error {
        let mut body = Vec::new();
        // The status is the error, whether or not all of its explanation arrives.
        let _ = timeout(self.timeout, async {
            while body.len() < failure::MAX_BODY
                && let Ok(Some(bytes)) = response::chunk(&mut answer).await
            {
                body.extend_from_slice(&bytes);
            }
        })
        .await;
        body.truncate(failure::MAX_BODY);
        let mut error = failure::refusal(answer.status().as_u16(), &String::from_utf8_lossy(&body));
        error.retry_after = retry_after(&answer).or(error.retry_after);
        if let Some(Ok(should_retry)) = header(&answer, "x-should-retry").map(str::parse) {
            error.transient = should_retry;
        }
        // A key that has just worked is refused with a 401. This is about the one request.
        let is_forbidden = error.kind == Kind::Auth && error.status == Some(403);
        if is_forbidden && self.has_accepted_the_key.load(Ordering::Relaxed) {
            error.kind = Kind::Model;
        }
        if error.kind == Kind::Auth {
            error.hint = Some(match &self.remote.key {
                Ok(Some(key)) => format!("check the key in {}", key.place),
                _ => "no key was sent, but for any in `headers`: set LLM_API_KEY, or `api_key` in the model's block".into(),
            });
        }
        if let Some(url) = self.redirection(&answer) {
            let hint = format!(
                "it redirects to {}; if that is right, use it as the base URL",
                shown(&url)
            );
            error.hint = Some(hint);
        }
        error
    }
}

async fn answer_to(request: RequestBuilder, patience: Duration) -> Result<Answer> {
    let sent = timeout(patience, request.send()).await;
    let sent = sent.ok_or_else(|| response::silent(patience).mark_unanswered())?;
    sent.map_err(|error| match error.is_connect() {
        true => cannot_connect(error.without_url()),
        false => connection_lost(error.without_url()).mark_unanswered(),
    })
}

fn is_key_refused(answer: &Answer) -> bool {
    // A server that validates its headers answers 422 for one that is missing.
    matches!(answer.status().as_u16(), 401 | 403 | 422)
}

fn private(value: &str) -> Result<HeaderValue, InvalidHeaderValue> {
    let mut value = HeaderValue::from_str(value)?;
    value.set_sensitive(true);
    Ok(value)
}

pub fn is_llama_cpp(answer: &Answer) -> bool {
    header(answer, SERVER.as_str()) == Some("llama.cpp")
}

fn header<'a>(answer: &'a Answer, name: &str) -> Option<&'a str> {
    Some(answer.headers().get(name)?.to_str().ok()?.trim())
}

fn retry_after(answer: &Answer) -> Option<Duration> {
    let number = |name| header(answer, name)?.parse::<f64>().ok();
    let milliseconds = number("retry-after-ms").map(|count| count / 1e3);
    if let Some(seconds) = milliseconds.or_else(|| number("retry-after")) {
        return Duration::try_from_secs_f64(seconds.min(u32::MAX.into())).ok();
    }
    http::retry_after(answer.headers())
}
