//! The files of one version of a script. Each is read once, and stays as it was then.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{limits, standard};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};

pub struct Files {
    /// In place of the disk.
    bundle: Option<Vec<(String, String)>>,
    /// In place of those files, as an editor has them.
    unsaved: Vec<(PathBuf, String)>,
    seen: Mutex<Vec<Seen>>,
    /// Told of each file that is asked for the first time.
    pub grew: Notify,
}

struct Seen {
    path: PathBuf,
    /// `None` if it could not be read. Such a file is remembered, since fixing it is a change.
    digest: Option<Digest>,
    text: Result<Arc<str>, (io::ErrorKind, String)>,
}

impl Files {
    pub fn on_disk() -> Arc<Self> {
        Self::new(None, Vec::new())
    }

    pub fn in_memory(files: Vec<(String, String)>) -> Arc<Self> {
        Self::new(Some(files), Vec::new())
    }

    /// The same files, to be read afresh, with these texts in place of some.
    pub fn with_texts(&self, texts: Vec<(PathBuf, String)>) -> Arc<Self> {
        Self::new(self.bundle.clone(), [texts, self.unsaved.clone()].concat())
    }

    fn new(bundle: Option<Vec<(String, String)>>, unsaved: Vec<(PathBuf, String)>) -> Arc<Self> {
        Arc::new(Self {
            bundle,
            unsaved,
            seen: Mutex::default(),
            grew: Notify::new(),
        })
    }

    /// The file's text, with no byte order mark and with plain line ends.
    pub fn read(&self, path: &Path) -> io::Result<Arc<str>> {
        let mut seen = self.seen.lock();
        let known = seen.iter().position(|file| file.path == path);
        let index = known.unwrap_or_else(|| {
            let bytes = self.bytes(path);
            let digest = bytes.as_deref().ok().map(Digest::of);
            let text = bytes.and_then(decode);
            seen.push(Seen {
                path: path.to_owned(),
                digest,
                text: text.map_err(|error| (error.kind(), error.to_string())),
            });
            self.grew.notify_one();
            seen.len() - 1
        });
        let text = seen[index].text.clone();
        text.map_err(|(kind, message)| io::Error::new(kind, message))
    }

    /// As `read`, with an error of `kind` that speaks of the file as `what`.
    pub fn require(&self, path: &Path, what: &str, kind: Kind) -> Result<Arc<str>> {
        self.read(path).map_err(|cause| {
            let shown = path.display();
            if cause.kind() != std::io::ErrorKind::NotFound {
                return Error::new(kind, format!("cannot read the {what} {shown}: {cause}"));
            }
            let mut error = Error::new(kind, format!("there is no {what} {shown}"));
            error.hint = match self.bundle.is_none() {
                true => suggest(path),
                false => Some("a file whose name is computed reaches a worker by --send".into()),
            };
            error
        })
    }

    pub fn exists(&self, path: &Path) -> bool {
        !self
            .read(path)
            .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        if let Ok(name) = path.strip_prefix(standard::FOLDER) {
            return Ok(standard::text(name).ok_or(io::ErrorKind::NotFound)?.into());
        }
        if let Some((_, text)) = self.unsaved.iter().find(|(known, _)| known == path) {
            return Ok(text.clone().into_bytes());
        }
        if let Some(bundle) = &self.bundle {
            let file = bundle.iter().find(|(name, _)| Path::new(name) == path);
            let (_, text) = file.ok_or(io::ErrorKind::NotFound)?;
            return Ok(text.clone().into_bytes());
        }
        let mut bytes = Vec::new();
        let mut file = std::fs::File::open(path)?.take(limits::FILE_SIZE as u64 + 1);
        if file.read_to_end(&mut bytes)? > limits::FILE_SIZE {
            let mebibytes = limits::FILE_SIZE / limits::MIB;
            return Err(io::Error::other(format!("it is over {mebibytes} MiB")));
        }
        Ok(bytes)
    }

    pub fn digests(&self) -> Vec<(PathBuf, Digest)> {
        let seen = self.seen.lock();
        let read = seen.iter().map(|f| Some((f.path.clone(), f.digest?)));
        read.flatten().collect()
    }

    #[cfg(feature = "temporal")]
    pub fn texts(&self) -> Vec<(String, String)> {
        let seen = self.seen.lock();
        let text = |f: &Seen| {
            Some((
                f.path.display().to_string(),
                f.text.as_ref().ok()?.to_string(),
            ))
        };
        seen.iter().filter_map(text).collect()
    }

    /// Every path on the disk that was asked for, whether or not it could be read.
    pub fn paths(&self) -> Vec<PathBuf> {
        if self.bundle.is_some() {
            return Vec::new();
        }
        let seen = self.seen.lock();
        let paths = seen.iter().map(|file| file.path.clone());
        paths
            .filter(|path| !path.starts_with(standard::FOLDER))
            .collect()
    }

    /// Those that are no longer as they were read.
    pub fn changed(&self) -> Vec<PathBuf> {
        let now = |path| self.bytes(path).as_deref().ok().map(Digest::of);
        let seen = self.seen.lock();
        let changed = seen.iter().filter(|file| now(&file.path) != file.digest);
        changed.map(|file| file.path.clone()).collect()
    }
}

fn decode(bytes: Vec<u8>) -> io::Result<Arc<str>> {
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n").into()),
        _ => Err(io::Error::other("it is not UTF-8 text")),
    }
}

/// `name`, taken from the folder of `file`, in one spelling however it was reached.
pub fn beside(file: &Path, name: &str) -> PathBuf {
    let mut path = file.parent().unwrap_or(file).to_owned();
    for part in Path::new(name).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => {
                path.pop();
            }
            part => path.push(part),
        }
    }
    path
}

/// A hint that names the neighbour which a missing file was probably meant to be.
fn suggest(missing: &Path) -> Option<String> {
    let folder = Path::new(".").join(missing.parent()?);
    let entries = std::fs::read_dir(folder).ok()?.flatten();
    let names: Vec<_> = entries.flat_map(|e| e.file_name().into_string()).collect();
    let wanted = missing.file_name()?.to_str()?;
    let others = names.iter().map(String::as_str).filter(|n| *n != wanted);
    // Having the same ending does not make two names alike.
    let near = crate::data::error::nearest(stem(wanted)?, others.clone().filter_map(stem))?;
    let name = crate::data::error::nearest(wanted, others.filter(|name| stem(name) == Some(near)))?;
    let path = missing.with_file_name(name);
    Some(format!("did you mean {}?", path.display()))
}

fn stem(name: &str) -> Option<&str> {
    Path::new(name).file_stem()?.to_str()
}
