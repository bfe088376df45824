//! Where the output goes. A file is written beside its place, and renamed into it when whole.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::data::error::{Context, Error, Kind, Result};
use crate::modes::batch::options::Writing;
use crate::system::output::BlockingStdout;
use crate::table::read::Source;
use crate::table::write::Format;
use crate::terminal::Terminal;

enum Place {
    Stdout,
    /// Such as /dev/null or a named pipe, which must not be replaced.
    Device(PathBuf),
    Nowhere,
    /// With links resolved.
    File(PathBuf),
}

pub struct Target {
    name: String,
    place: Place,
    pub format: Format,
}

impl Target {
    pub fn new(path: Option<&Path>, writing: &Writing) -> Result<Self> {
        let target = Self::at(path, writing.output_format)?;
        if !writing.columns.is_empty() && !target.format.is_table() {
            let error = Error::new(
                Kind::Usage,
                "--columns orders a table, and the output is JSON",
            );
            return Err(error.with_hint("write to a .csv, .tsv or .xlsx file with -o"));
        }
        Ok(target)
    }

    fn at(path: Option<&Path>, format: Option<Format>) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Self {
                name: "stdout".to_owned(),
                place: Place::Stdout,
                format: format.unwrap_or(Format::Jsonl),
            });
        };
        let name = path.display().to_string();
        let cannot = || format!("cannot write {name}");
        let place = match path.metadata() {
            _ if path == Path::new("/dev/stdout") => Place::Stdout,
            Ok(found) if found.is_dir() => {
                return Err(Error::new(
                    Kind::Usage,
                    format!("{}: it is a folder", cannot()),
                ));
            }
            Ok(found) if !found.is_file() => Place::Device(path.to_owned()),
            Ok(_) => Place::File(path.canonicalize().context(Kind::Usage, cannot)?),
            Err(_) => {
                let folder = path.parent().filter(|folder| *folder != Path::new(""));
                let folder = folder.unwrap_or(Path::new(".")).canonicalize();
                let file = path.file_name().unwrap_or_default();
                Place::File(folder.context(Kind::Usage, cannot)?.join(file))
            }
        };
        let format = format.map_or_else(|| Format::of_file(path), Ok)?;
        Ok(Self {
            name,
            place,
            format,
        })
    }

    pub fn name(&self) -> String {
        self.name.clone()
    }

    /// The absolute path, or `-` for stdout.
    pub fn identity(&self) -> String {
        match &self.place {
            Place::Stdout | Place::Nowhere => "-".to_owned(),
            Place::Device(path) | Place::File(path) => path.to_string_lossy().into_owned(),
        }
    }

    pub fn is_replaced(&self) -> bool {
        matches!(self.place, Place::File(_))
    }

    /// Refuses to write to the batch's own input.
    pub fn refuse_to_overwrite(&self, source: &Source) -> Result<()> {
        let same = source.file.as_ref().is_some_and(|input| match &self.place {
            Place::File(output) => input == output,
            Place::Stdout => Path::new("/dev/stdout")
                .canonicalize()
                .is_ok_and(|to| to == *input),
            Place::Device(_) | Place::Nowhere => false,
        });
        if same {
            let message = format!("the output would overwrite the input, {}", source.name());
            return Err(Error::new(Kind::Usage, message).with_hint("name another file with -o"));
        }
        Ok(())
    }

    /// The hash of the file that would be replaced, if it holds anything.
    pub async fn existing_hash(&self) -> Result<Option<String>> {
        let Place::File(path) = &self.place else {
            return Ok(None);
        };
        if stamp(path).is_none_or(|(length, _)| length == 0) {
            return Ok(None);
        }
        let path = path.clone();
        let hash = move || {
            let mut hasher = blake3::Hasher::new();
            hasher.update_reader(File::open(path)?)?;
            io::Result::Ok(Some(hasher.finalize().to_string()))
        };
        let cannot = || format!("cannot read {}", self.name);
        let hashed = tokio::task::spawn_blocking(hash).await;
        hashed
            .context(Kind::Usage, cannot)?
            .context(Kind::Usage, cannot)
    }

    /// The same, but what is written to it is thrown away.
    pub fn discarding(self) -> Self {
        Self {
            place: Place::Nowhere,
            format: Format::Jsonl,
            ..self
        }
    }

    pub(super) fn open(&self, terminal: &Arc<Terminal>) -> Result<Destination> {
        let opened = match &self.place {
            Place::Stdout if io::stdout().is_terminal() => {
                if self.format == Format::Xlsx {
                    return Err(
                        Error::new(Kind::Usage, "xlsx cannot be shown on a terminal")
                            .with_hint("name a file with -o"),
                    );
                }
                let (terminal, unfinished) = (terminal.clone(), Vec::new());
                Ok(Destination::Stream(Box::new(Screen {
                    terminal,
                    unfinished,
                })))
            }
            Place::Stdout => Ok(Destination::Stream(Box::new(BlockingStdout))),
            Place::Nowhere => Ok(Destination::Stream(Box::new(io::sink()))),
            Place::Device(path) => OpenOptions::new()
                .write(true)
                .open(path)
                .map(|device| Destination::Stream(Box::new(device))),
            Place::File(path) => Draft::create(path)
                .map(|draft| Destination::File(Box::new((draft, blake3::Hasher::new())))),
        };
        opened.context(Kind::Usage, || format!("cannot write {}", self.name))
    }
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// Writes whole lines, so that they do not mix with the progress bar or a question.
struct Screen {
    terminal: Arc<Terminal>,
    unfinished: Vec<u8>,
}

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unfinished.extend_from_slice(bytes);
        if let Some(end) = memchr::memrchr(b'\n', &self.unfinished) {
            let lines: Vec<_> = self.unfinished.drain(..=end).collect();
            let shown = self.terminal.records(&String::from_utf8_lossy(&lines));
            shown.map_err(io::Error::other)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) enum Destination {
    Stream(Box<dyn Write + Send>),
    File(Box<(Draft, blake3::Hasher)>),
}

impl Destination {
    pub fn finish(self, warning: Option<String>) -> io::Result<Option<Draft>> {
        let Self::File(written) = self else {
            return Ok(None);
        };
        let (mut draft, hasher) = *written;
        draft.file.sync_data()?;
        draft.hash = hasher.finalize().to_string();
        draft.warning = warning;
        Ok(Some(draft))
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream(stream) => stream.write_all(bytes)?,
            Self::File(written) => {
                written.0.file.write_all(bytes)?;
                written.1.update(bytes);
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stream(stream) => stream.flush(),
            Self::File(_) => Ok(()),
        }
    }
}

/// The next output file. Unless it is published, it is deleted.
pub struct Draft {
    file: File,
    path: PathBuf,
    target: PathBuf,
    /// The target's size and time when the batch began.
    replaces: Option<(u64, SystemTime)>,
    keep: bool,
    pub hash: String,
    pub warning: Option<String>,
}

impl Draft {
    /// Its name is always the same, so that killed attempts leave one behind and not one each.
    fn create(target: &Path) -> io::Result<Self> {
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let path = target.with_file_name(format!(".{name}.mcp-run"));
        if path.is_symlink() {
            fs::remove_file(&path)?;
        }
        let file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)?;
        // Some network file systems have no locks, which is no reason to refuse them.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another batch is writing it"));
        }
        file.set_len(0)?;
        Ok(Self {
            file,
            path,
            target: target.to_owned(),
            replaces: stamp(target),
            keep: false,
            hash: String::new(),
            warning: None,
        })
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    pub fn publish(mut self) -> Result<()> {
        self.keep = true;
        let target = self.target.display();
        let hint = format!("the new output is in {}", self.path.display());
        if stamp(&self.target).is_some_and(|now| Some(now) != self.replaces) {
            let message = format!("{target} was changed while the batch ran, and is left as it is");
            return Err(Error::new(Kind::Store, message).with_hint(hint));
        }
        let replace = || {
            if let Ok(old) = self.target.metadata() {
                self.file.set_permissions(old.permissions())?;
            }
            fs::rename(&self.path, &self.target)
        };
        let replaced = replace().context(Kind::Store, || format!("cannot replace {target}"));
        replaced.map_err(|error| error.with_hint(hint))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.keep {
            // The next attempt takes over a draft that could not be deleted.
            let _ = fs::remove_file(&self.path);
        }
    }
}
