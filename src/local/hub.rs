//! Finds a model's folder, downloading it into the Hugging Face cache if need be.

use std::fs::{self, File, TryLockError};
use std::io::SeekFrom;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reqwest::{RequestBuilder, Response, StatusCode, header};
use serde::Deserialize;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use url::Url;

use super::network::Config;
use super::{DEFAULT_MODEL, files};
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::ui::{Event, Ui};

const TICK: Duration = Duration::from_millis(100);
const DEFAULT_PATIENCE_SECONDS: u64 = 60;
const OTHER_MODELS: &str =
    "name another model with --model, or a folder that holds one with --model local:FOLDER";

pub async fn locate(model: &str, ui: &dyn Ui) -> Result<PathBuf> {
    let folder = match (model.strip_prefix("~/"), dirs::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(model),
    };
    if folder.is_dir() {
        return Ok(folder);
    }
    if !matches!(model.split_once('/'), Some((owner, name)) if is_plain(owner) && is_plain(name)) {
        let message = format!("`{model}` is neither a folder nor a Hugging Face name");
        return Err(Error::new(Kind::Config, message)
            .with_hint(format!("a name looks like {DEFAULT_MODEL}")));
    }
    let entry = format!("models--{}", model.replace('/', "--"));
    let entry = cache_folder()?.join(entry);
    if let Some(snapshot) = cached(&entry) {
        return Ok(snapshot);
    }
    if variable("HF_HUB_OFFLINE").is_some_and(|on| !matches!(on.as_str(), "0" | "false")) {
        let message = format!("{model} has not been downloaded, and HF_HUB_OFFLINE is set");
        return Err(Error::new(Kind::Config, message).with_hint(OTHER_MODELS));
    }
    let repository = Repository::new(model, entry)?;
    let listing = repository.list().await?;
    let _lock = lock(&repository.entry, ui).await?;
    match cached(&repository.entry) {
        Some(snapshot) => Ok(snapshot),
        None => repository.download(&listing, ui).await,
    }
}

/// Whether `name` is safe as one part of a path or a URL.
fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn cache_folder() -> Result<PathBuf> {
    let under = |name, rest| Some(Path::new(&variable(name)?).join(rest));
    variable("HF_HUB_CACHE")
        .map(PathBuf::from)
        .or_else(|| under("HF_HOME", "hub"))
        .or_else(|| under("XDG_CACHE_HOME", "huggingface/hub"))
        .or_else(|| Some(dirs::home_dir()?.join(".cache/huggingface/hub")))
        .ok_or_else(|| {
            Error::new(
                Kind::Config,
                "this user has no home folder to keep a model in",
            )
            .with_hint("set HF_HOME to a folder that you can write to")
        })
}

fn cached(entry: &Path) -> Option<PathBuf> {
    let commit = fs::read_to_string(entry.join("refs/main")).ok()?;
    let snapshot = entry.join("snapshots").join(commit.trim());
    files::is_complete(&snapshot).then_some(snapshot)
}

fn writing<T>(path: &Path, result: std::io::Result<T>) -> Result<T> {
    result
        .context(Kind::Config, || format!("cannot write {}", path.display()))
        .map_err(|error| error.with_hint("set HF_HOME to a folder with room that you can write to"))
}

/// The system lets go of the lock if the process dies.
async fn lock(entry: &Path, ui: &dyn Ui) -> Result<File> {
    for folder in ["blobs", "refs"] {
        writing(entry, fs::create_dir_all(entry.join(folder)))?;
    }
    let path = entry.join("blobs/mcp-run.lock");
    let file = writing(&path, File::create(&path))?;
    let mut told = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(cause)) => return writing(&path, Err(cause)),
            Err(TryLockError::WouldBlock) => {}
        }
        if !std::mem::replace(&mut told, true) {
            ui.show(Event::Notice(
                "waiting for another process to download the model",
            ));
        }
        tokio::time::sleep(TICK).await;
    }
}

#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

impl Listing {
    fn has(&self, name: &str) -> bool {
        is_plain(name) && self.siblings.iter().any(|file| file.rfilename == name)
    }
}

struct Repository<'a> {
    name: &'a str,
    /// Its folder in the cache.
    entry: PathBuf,
    endpoint: Url,
    client: reqwest::Client,
    token: Option<String>,
}

impl<'a> Repository<'a> {
    fn new(name: &'a str, entry: PathBuf) -> Result<Self> {
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let endpoint =
            Url::parse(&endpoint).context(Kind::Config, || "HF_ENDPOINT is not a URL".into())?;
        let patience = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|it| it.parse().ok());
        let client = crate::system::http::builder(&endpoint)
            .read_timeout(Duration::from_secs(
                patience.unwrap_or(DEFAULT_PATIENCE_SECONDS),
            ))
            .build()
            .context(Kind::Connection, || "cannot set up HTTP".into())?;
        let token =
            variable("HF_TOKEN").inspect(|token| crate::data::secret::register("HF_TOKEN", token));
        Ok(Self {
            name,
            entry,
            endpoint,
            client,
            token,
        })
    }

    fn get(&self, path: &str) -> RequestBuilder {
        let endpoint = self.endpoint.as_str().trim_end_matches('/');
        let request = self.client.get(format!("{endpoint}/{path}"));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    fn failure(&self, kind: Kind, cause: impl std::fmt::Display) -> Error {
        let (name, host) = (self.name, self.endpoint.host_str().unwrap_or_default());
        Error::new(kind, format!("cannot download {name} from {host}: {cause}"))
    }

    /// A download's URL may be signed, so it is left out.
    fn broken(&self, cause: reqwest::Error) -> Error {
        let cause = anyhow::Error::from(cause.without_url());
        self.failure(Kind::Connection, format_args!("{cause:#}"))
            .with_hint(format!("set HF_ENDPOINT to a mirror, or {OTHER_MODELS}"))
    }

    fn accepted(&self, response: Response) -> Result<Response> {
        let status = response.status();
        match status.as_u16() {
            200..300 => Ok(response),
            401 | 403 | 404 => Err(self
                .failure(Kind::Config, status)
                .with_hint("check the name; a private or gated model needs HF_TOKEN")),
            _ => Err(self.failure(Kind::Connection, status).mark_transient()),
        }
    }

    async fn list(&self) -> Result<Listing> {
        let response = self.get(&format!("api/models/{}", self.name)).send().await;
        let response = self.accepted(response.map_err(|cause| self.broken(cause))?)?;
        let listing: Listing = response.json().await.map_err(|cause| self.broken(cause))?;
        if !is_plain(&listing.sha) {
            return Err(self.failure(Kind::Connection, "its listing names no commit"));
        }
        Ok(listing)
    }

    async fn download(&self, listing: &Listing, ui: &dyn Ui) -> Result<PathBuf> {
        let snapshot = self.entry.join("snapshots").join(&listing.sha);
        writing(&snapshot, fs::create_dir_all(&snapshot))?;
        let (name, entry) = (self.name, self.entry.display());
        ui.show(Event::Notice(&format!(
            "downloading {name}, once, into {entry}"
        )));
        if name == DEFAULT_MODEL {
            ui.show(Event::Notice(
                "it is a small model (714 MB), good for a first try; --model names a better one",
            ));
        }

        // All that can rule the model out comes before its weights.
        self.fetch(listing, files::CONFIG, &snapshot, ui).await?;
        Config::read(&snapshot)?;
        for optional in [
            files::CHAT_TEMPLATE,
            files::GENERATION_CONFIG,
            files::WEIGHTS_INDEX,
        ] {
            if listing.has(optional) {
                self.fetch(listing, optional, &snapshot, ui).await?;
            }
        }
        self.fetch(listing, files::TOKENIZER_CONFIG, &snapshot, ui)
            .await?;
        super::template::Template::load(&snapshot)?;
        self.fetch(listing, files::TOKENIZER, &snapshot, ui).await?;
        for shard in files::weights(&snapshot)? {
            self.fetch(listing, &shard, &snapshot, ui).await?;
        }
        let main = self.entry.join("refs/main");
        writing(&main, fs::write(&main, &listing.sha))?;
        Ok(snapshot)
    }

    /// A file appears in the snapshot only when it is whole. A part is kept, and gone on from.
    async fn fetch(
        &self,
        listing: &Listing,
        name: &str,
        snapshot: &Path,
        ui: &dyn Ui,
    ) -> Result<()> {
        if !listing.has(name) {
            let error = self.failure(Kind::Config, format_args!("it has no {name}"));
            return Err(error.with_hint("the provider `local` reads models in safetensors format"));
        }
        let whole = snapshot.join(name);
        if whole.exists() {
            return Ok(());
        }
        let commit = &listing.sha;
        let part = self.entry.join(format!("blobs/{commit}-{name}.incomplete"));
        // Asking for the last byte again keeps the range valid when nothing is missing.
        let kept = fs::metadata(&part).map_or(0, |part| part.len().saturating_sub(1));
        let mut request = self.get(&format!("{}/resolve/{commit}/{name}", self.name));
        if kept > 0 {
            request = request.header(header::RANGE, format!("bytes={kept}-"));
        }
        let cut = |cause| self.broken(cause).mark_transient();
        let mut response = self.accepted(request.send().await.map_err(cut)?)?;
        let mut done = if response.status() == StatusCode::PARTIAL_CONTENT {
            kept
        } else {
            0
        };
        let total = done + response.content_length().unwrap_or(0);

        let mut options = tokio::fs::File::options();
        let opened = options
            .create(true)
            .write(true)
            .truncate(false)
            .open(&part)
            .await;
        let mut file = writing(&part, opened)?;
        writing(&part, file.set_len(done).await)?;
        writing(&part, file.seek(SeekFrom::End(0)).await)?;
        let progress = |done| {
            if name.ends_with(".safetensors") {
                ui.show(Event::Download { name, done, total });
            }
        };
        let mut shown = Instant::now();
        let received = loop {
            let bytes = match response.chunk().await {
                Ok(Some(bytes)) => bytes,
                end => break end,
            };
            if shown.elapsed() > TICK {
                progress(done);
                shown = Instant::now();
            }
            writing(&part, file.write_all(&bytes).await)?;
            done += bytes.len() as u64;
        };
        writing(&part, file.flush().await)?;
        received.map_err(cut)?;
        writing(&part, file.sync_all().await)?;
        progress(done);
        writing(&whole, fs::rename(&part, &whole))
    }
}
