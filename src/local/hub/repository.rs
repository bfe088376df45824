//! One model's repository on the hub: its list of files, and each file, resumed and verified.

use std::fs;
use std::io::SeekFrom;
use std::path::Path;
use std::time::{Duration, Instant};

use reqwest::header::{self, HeaderMap};
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use url::Url;

use super::checksum::Checksum;
use super::settings::{self, Token};
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::local::files::Purpose;
use crate::system::http;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// A file that is corrupt twice is corrupt at its source.
const TRIES_IF_CORRUPT: usize = 2;

/// Whether `name` is safe as one part of a path or a URL.
pub fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

pub fn writing<T>(path: &Path, result: std::io::Result<T>) -> Result<T> {
    result
        .context(Kind::Config, || format!("cannot write {}", path.display()))
        .map_err(|error| error.with_hint("set HF_HOME to a folder with room that you can write to"))
}

#[derive(Default, Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

pub struct Repository<'a> {
    name: &'a str,
    purpose: Purpose,
    endpoint: Url,
    client: Client,
    /// It follows no redirect to storage, and so gets the hub's own headers.
    hub_only: Client,
    token: Option<Token>,
    listing: Listing,
    ui: &'a dyn Ui,
}

impl<'a> Repository<'a> {
    pub async fn open(name: &'a str, purpose: Purpose, ui: &'a dyn Ui) -> Result<Self> {
        let endpoint = settings::endpoint()?;
        let client = |redirects| {
            let builder = http::builder(&endpoint).read_timeout(settings::timeout());
            let client = builder.redirect(redirects).build();
            client.context(Kind::Connection, || "cannot set up HTTP".into())
        };
        let mut repository = Self {
            name,
            purpose,
            client: client(Policy::default())?,
            hub_only: client(Policy::custom(http::follow_within_origin))?,
            endpoint,
            token: settings::token()?,
            listing: Listing::default(),
            ui,
        };
        repository.listing = repository.list().await?;
        Ok(repository)
    }

    pub fn commit(&self) -> &str {
        &self.listing.sha
    }

    pub fn has(&self, name: &str) -> bool {
        let mut files = self.listing.siblings.iter();
        name.split('/').all(is_plain) && files.any(|file| file.rfilename == name)
    }

    async fn list(&mut self) -> Result<Listing> {
        let path = format!("api/models/{}", self.name);
        let response = loop {
            let response = self.request(&self.client, Method::GET, &path).send().await;
            let response = response.map_err(|cause| self.broken(cause))?;
            // An expired login must not stand in the way of a public model.
            let refused = response.status() == StatusCode::UNAUTHORIZED;
            if self.token.take_if(|it| refused && it.is_saved).is_none() {
                break self.accepted(response)?;
            }
            self.ui.show(Event::Warning(
                "the token that `hf auth login` saved was refused; trying without it",
            ));
        };
        let listing: Listing = response.json().await.map_err(|cause| self.broken(cause))?;
        if !is_plain(&listing.sha) {
            return Err(self.failure(Kind::Connection, "its listing names no commit"));
        }
        Ok(listing)
    }

    /// The file appears at `whole` only once it is verified. A download that is cut is kept at
    /// `part`, and resumed from there.
    pub async fn fetch(&self, name: &str, part: &Path, whole: &Path) -> Result<()> {
        if !self.has(name) {
            let error = self.failure(Kind::Config, format_args!("it has no {name}"));
            return Err(error.with_hint("the provider `local` reads models in safetensors format"));
        }
        if whole.exists() {
            return Ok(());
        }
        let path = format!("{}/resolve/{}/{name}", self.name, self.commit());
        let checksum = self.checksum(&path).await?;
        if checksum.is_none() {
            let notice = format!("{name} cannot be verified: the hub gives no checksum for it");
            self.ui.show(Event::Notice(&notice));
        }
        for _ in 0..TRIES_IF_CORRUPT {
            self.receive(name, &path, part).await?;
            if is_intact(part, checksum.clone()).await? {
                writing(whole, whole.parent().map_or(Ok(()), fs::create_dir_all))?;
                return writing(whole, fs::rename(part, whole));
            }
            writing(part, fs::remove_file(part))?;
            let warning = format!("{name} does not match its checksum, and is discarded");
            self.ui.show(Event::Warning(&warning));
        }
        let error = self.failure(Kind::Connection, format_args!("{name} arrives corrupt"));
        Err(error.with_hint(self.other_sources()))
    }

    async fn checksum(&self, path: &str) -> Result<Option<Checksum>> {
        let request = self.request(&self.hub_only, Method::HEAD, path);
        let response = request.send().await.map_err(|cause| self.cut(cause))?;
        let status = response.status();
        if status.is_redirection() {
            return Ok(Checksum::published(response.headers()));
        }
        match self.accepted(response) {
            Ok(response) => Ok(Checksum::published(response.headers())),
            // A mirror that answers only GET.
            Err(_) if matches!(status.as_u16(), 405 | 501) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Adds to `part` what it lacks.
    async fn receive(&self, name: &str, path: &str, part: &Path) -> Result<()> {
        // Asking for the last byte again keeps the range valid when nothing is missing.
        let kept = fs::metadata(part).map_or(0, |part| part.len().saturating_sub(1));
        let mut request = self.request(&self.client, Method::GET, path);
        if kept > 0 {
            request = request.header(header::RANGE, format!("bytes={kept}-"));
        }
        let response = request.send().await.map_err(|cause| self.cut(cause))?;
        if response.status() == StatusCode::RANGE_NOT_SATISFIABLE && kept > 0 {
            // It is longer than the file, so the next try starts afresh.
            writing(part, fs::remove_file(part))?;
        }
        let mut response = self.accepted(response)?;
        let mut done = match response.status() {
            StatusCode::PARTIAL_CONTENT => kept,
            _ => 0,
        };
        let total = done + response.content_length().unwrap_or(0);

        let mut options = tokio::fs::File::options();
        let opened = options
            .create(true)
            .write(true)
            .truncate(false)
            .open(part)
            .await;
        let mut file = writing(part, opened)?;
        writing(part, file.set_len(done).await)?;
        writing(part, file.seek(SeekFrom::End(0)).await)?;
        let progress = |done| {
            if name.ends_with(".safetensors") {
                self.ui.show(Event::Download { name, done, total });
            }
        };
        let mut shown = Instant::now();
        let received = loop {
            let bytes = match response.chunk().await {
                Ok(Some(bytes)) => bytes,
                end => break end,
            };
            if shown.elapsed() > PROGRESS_INTERVAL {
                progress(done);
                shown = Instant::now();
            }
            writing(part, file.write_all(&bytes).await)?;
            done += bytes.len() as u64;
        };
        writing(part, file.flush().await)?;
        received.map_err(|cause| self.cut(cause))?;
        writing(part, file.sync_all().await)?;
        progress(done);
        Ok(())
    }

    fn request(&self, client: &Client, method: Method, path: &str) -> RequestBuilder {
        let endpoint = self.endpoint.as_str().trim_end_matches('/');
        let request = client.request(method, format!("{endpoint}/{path}"));
        match &self.token {
            Some(token) => request.bearer_auth(&token.value),
            None => request,
        }
    }

    fn accepted(&self, response: Response) -> Result<Response> {
        let status = response.status();
        let kind = match status.as_u16() {
            200..300 => return Ok(response),
            401 | 403 | 404 => {
                return Err(self.failure(Kind::Config, status).with_hint(
                    "check the name; a private or gated model needs HF_TOKEN or `hf auth login`",
                ));
            }
            429 => Kind::RateLimit,
            _ => Kind::Connection,
        };
        let mut error = self.failure(kind, status).mark_transient();
        let headers = response.headers();
        error.retry_after = http::retry_after(headers).or_else(|| rate_limit_reset(headers));
        Err(error)
    }

    fn failure(&self, kind: Kind, cause: impl std::fmt::Display) -> Error {
        let (name, host) = (self.name, self.endpoint.host_str().unwrap_or_default());
        Error::new(kind, format!("cannot download {name} from {host}: {cause}"))
    }

    /// A download's URL may be signed, so it is left out.
    fn broken(&self, cause: reqwest::Error) -> Error {
        let cause = anyhow::Error::from(cause.without_url());
        self.failure(Kind::Connection, format_args!("{cause:#}"))
            .with_hint(self.other_sources())
    }

    fn other_sources(&self) -> String {
        format!(
            "set HF_ENDPOINT to a mirror, or {}",
            self.purpose.other_models()
        )
    }

    /// The hub has answered before, so it is worth another try.
    fn cut(&self, cause: reqwest::Error) -> Error {
        self.broken(cause).mark_transient()
    }
}

/// The seconds in `RateLimit: "api";r=0;t=55`, where `r` is the requests that remain.
fn rate_limit_reset(headers: &HeaderMap) -> Option<Duration> {
    let limit = headers.get("ratelimit")?.to_str().ok()?;
    let field = |name| limit.split(';').find_map(|it| it.trim().strip_prefix(name));
    let seconds = field("t=")?.parse().ok()?;
    (field("r=")? == "0").then(|| Duration::from_secs(seconds))
}

async fn is_intact(part: &Path, checksum: Option<Checksum>) -> Result<bool> {
    let Some(checksum) = checksum else {
        return Ok(true);
    };
    let path = part.to_owned();
    let matches = tokio::task::spawn_blocking(move || checksum.matches(&path)).await;
    let matches = matches.map_err(|_| Error::interrupted())?;
    matches.context(Kind::Config, || format!("cannot read {}", part.display()))
}
