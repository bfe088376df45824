//! Reading an HTTP response within the size limit, and reporting failures without leaking the URL.

use reqwest::Response;
use url::Url;

use super::link::{Link, MAX_MESSAGE_BYTES};
use crate::data::error::{Error, Kind, Result};

/// A URL without its user, query and fragment, which may be secrets.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The outer layers of reqwest's errors hold the URL, and say little else.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = anyhow::Error::from(error.without_url());
    error.root_cause().to_string()
}

pub fn lost(link: &Link, cause: reqwest::Error) -> Error {
    let what = format!("dropped the connection: {}", root_cause(cause));
    link.error(Kind::Connection, what).mark_unanswered()
}

pub async fn read_body(link: &Link, mut response: Response) -> Result<String> {
    let too_large = || Err(link.too_large().mark_unanswered());
    if response.content_length() > Some(MAX_MESSAGE_BYTES as u64) {
        return too_large();
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|e| lost(link, e))? {
        if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return too_large();
        }
        body.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}
