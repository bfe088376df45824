//! Finds a model's folder, downloading it into the Hugging Face cache if need be.
//!
//! The `hf-hub` crate is not used because it starts a cut download again from the first byte.

mod checksum;
mod repository;
mod settings;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use self::repository::{Repository, is_plain, writing};
use super::files::{self, Purpose};
use super::network::{Config, EncoderConfig};
use super::template::Template;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};

pub const DEFAULT_MODEL: &str = "ibm-granite/granite-4.0-350m";
pub const DEFAULT_EMBEDDING_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const LOCK_INTERVAL: Duration = Duration::from_millis(100);

pub async fn locate(model: &str, purpose: Purpose, ui: &dyn Ui) -> Result<PathBuf> {
    let folder = settings::expand_home(model);
    if folder.is_dir() {
        return Ok(folder);
    }
    if !matches!(model.split_once('/'), Some((owner, name)) if is_plain(owner) && is_plain(name)) {
        let message = format!("`{model}` is neither a folder nor a Hugging Face name");
        let example = match purpose {
            Purpose::Chat => DEFAULT_MODEL,
            Purpose::Embeddings => DEFAULT_EMBEDDING_MODEL,
        };
        return Err(
            Error::new(Kind::Config, message).with_hint(format!("a name looks like {example}"))
        );
    }
    let entry = settings::cache()?.join(format!("models--{}", model.replace('/', "--")));
    if let Some(snapshot) = cached(&entry, purpose) {
        return Ok(snapshot);
    }
    if let Some(variable) = settings::offline() {
        let message = format!("{model} has not been downloaded, and {variable} is set");
        return Err(Error::new(Kind::Config, message).with_hint(purpose.other_models()));
    }
    let repository = Repository::open(model, purpose, ui).await?;
    let _lock = lock(&entry, ui).await?;
    if let Some(snapshot) = cached(&entry, purpose) {
        return Ok(snapshot);
    }
    let notice = format!("downloading {model}, once, into {}", entry.display());
    ui.show(Event::Notice(&notice));
    if model == DEFAULT_MODEL {
        ui.show(Event::Notice(
            "it is a small model (714 MB), good for a first try; --model names a better one",
        ));
    }
    download(&repository, &entry, purpose).await
}

/// `entry` is the model's folder in the cache.
fn cached(entry: &Path, purpose: Purpose) -> Option<PathBuf> {
    let commit = fs::read_to_string(entry.join("refs/main")).ok()?;
    let snapshot = entry.join("snapshots").join(commit.trim());
    files::is_complete(&snapshot, purpose).then_some(snapshot)
}

/// The system releases the lock if the process dies.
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
        tokio::time::sleep(LOCK_INTERVAL).await;
    }
}

async fn download(repository: &Repository<'_>, entry: &Path, purpose: Purpose) -> Result<PathBuf> {
    let commit = repository.commit();
    let snapshot = entry.join("snapshots").join(commit);
    let fetch = |name: &str| {
        let flat = name.replace('/', "--");
        let part = entry.join(format!("blobs/{commit}-{flat}.incomplete"));
        let (whole, name) = (snapshot.join(name), name.to_owned());
        async move { repository.fetch(&name, &part, &whole).await }
    };

    // All that can rule the model out comes before its weights.
    fetch(files::CONFIG).await?;
    let present = |names: [&'static str; 3]| names.into_iter().filter(|it| repository.has(it));
    match purpose {
        Purpose::Chat => {
            Config::read(&snapshot)?;
            for name in present([
                files::CHAT_TEMPLATE,
                files::GENERATION_CONFIG,
                files::WEIGHTS_INDEX,
            ]) {
                fetch(name).await?;
            }
            fetch(files::TOKENIZER_CONFIG).await?;
            Template::load(&snapshot)?;
        }
        Purpose::Embeddings => {
            for name in present([files::MODULES, files::SENTENCE_CONFIG, files::POOLING]) {
                fetch(name).await?;
            }
            EncoderConfig::read(&snapshot)?;
        }
    }
    fetch(files::TOKENIZER).await?;
    for shard in files::weights(&snapshot)? {
        fetch(&shard).await?;
    }
    let main = entry.join("refs/main");
    writing(&main, fs::write(&main, commit))?;
    Ok(snapshot)
}
