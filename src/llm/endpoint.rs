//! Sends a request to an OpenAI-compatible endpoint.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION, SERVER,
};
use reqwest::{Client, redirect};
use url::Url;

use super::failure;
use super::response::{self, Answer, cannot_connect, connection_lost};
use crate::config::models::Remote;
use crate::data::error::{Context, Error, Kind, Result};

pub struct Endpoint {
    url: Url,
    /// The header, and where its key is configured.
    authorization: Result<Option<(HeaderValue, &'static str)>>,
    /// The longest silence.
    pub timeout: Duration,
    client: OnceLock<Result<Client>>,
}

/// A base URL without its password and query.
pub fn shown(url: &Url) -> String {
    let origin = url.origin().ascii_serialization();
    origin + url.path().trim_end_matches('/')
}

impl Endpoint {
    pub fn new(Remote { base_url, key }: Remote, timeout: Duration) -> Self {
        let mut url = base_url;
        url.set_path(&format!(
            "{}/chat/completions",
            url.path().trim_end_matches('/')
        ));
        let authorization = key.and_then(|key| {
            let Some(key) = key else { return Ok(None) };
            let mut header = HeaderValue::from_str(&format!("Bearer {}", key.value))
                .context(Kind::Auth, || format!("{} does not hold a key", key.place))?;
            header.set_sensitive(true);
            Ok(Some((header, key.place)))
        });
        Self {
            url,
            authorization,
            timeout,
            client: OnceLock::new(),
        }
    }

    /// The answer, if its status is a success.
    pub async fn send(&self, body: Bytes) -> Result<Answer> {
        let mut headers = HeaderMap::with_capacity(6);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let accepted = HeaderValue::from_static("application/json, text/event-stream");
        headers.insert(ACCEPT, accepted);
        if let Some((header, _)) = self.authorization.as_ref().map_err(Error::clone)? {
            headers.insert(AUTHORIZATION, header.clone());
        }
        let answer = tokio::time::timeout(self.timeout, self.post(headers, body)).await;
        match answer.map_err(|_| response::silent(self.timeout))?? {
            answer if answer.status().is_success() => Ok(answer),
            answer => Err(self.refusal(answer).await),
        }
    }

    async fn post(&self, headers: HeaderMap, body: Bytes) -> Result<Answer> {
        let client = self.client.get_or_init(|| client(&self.url));
        let request = client
            .as_ref()
            .map_err(Error::clone)?
            .post(self.url.clone());
        match request.headers(headers).body(body).send().await {
            Ok(answer) => Ok(answer),
            Err(error) if error.is_connect() => Err(cannot_connect(error.without_url())),
            Err(error) => Err(connection_lost(error.without_url())),
        }
    }

    fn redirection(&self, answer: &Answer) -> Option<Url> {
        let to = header(answer, LOCATION.as_str()).filter(|_| answer.status().is_redirection())?;
        self.url.join(to).ok()
    }

    async fn refusal(&self, mut answer: Answer) -> Error {
        let mut body = Vec::new();
        // The status is the error, whether or not all of its explanation arrives.
        let _ = tokio::time::timeout(self.timeout, async {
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
        if error.kind == Kind::Auth {
            error.hint = Some(match &self.authorization {
                Ok(Some((_, place))) => format!("check the key in {place}"),
                _ => "no key was sent: set LLM_API_KEY, or `api_key` in the model's block".into(),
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

fn client(url: &Url) -> Result<Client> {
    let builder = crate::system::http::builder(url).redirect(redirect::Policy::custom(
        crate::system::http::follow_within_origin,
    ));
    let builder = if crate::system::http::is_loopback(url) {
        builder.no_proxy()
    } else {
        builder
    };
    builder
        .build()
        .context(Kind::Connection, || "cannot set up HTTP".into())
}

/// llama.cpp takes a named `tool_choice` for `auto`, without a word.
pub fn ignores_named_choice(answer: &Answer) -> bool {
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
    let date = httpdate::parse_http_date(header(answer, "retry-after")?).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}
