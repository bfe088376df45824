//! A row for each file of a folder or a glob.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use encoding_rs::Encoding;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::snapshot::Snapshot;
use super::{Layout, RawRow, unreadable};
use crate::data::digest::Digest;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::grant::{Access, Grant};
use crate::documents::{self, Document};
use crate::system::content;
use crate::system::paths::{self, Glob, Readable};

/// A line of the snapshot.
#[derive(Serialize, Deserialize)]
struct Copied {
    path: String,
    digest: Digest,
    sha256: Option<String>,
    document: Result<Document>,
}

pub fn layout() -> Layout {
    Layout {
        columns: ["path", "name", "text", "sha256"].map(String::from).into(),
        is_folder: true,
        ..Layout::default()
    }
}

/// Reads and converts every file but the batch's `output`.
pub fn copy(
    pattern: &Path,
    output: Option<&Path>,
    readable: &Readable,
    encoding: Option<&'static Encoding>,
) -> Result<Snapshot> {
    let files = select(&pattern.to_string_lossy(), output, readable)?;
    let cannot = || format!("cannot copy {} to the temporary folder", pattern.display());
    snapshot(&files, encoding).context(Kind::Usage, cannot)
}

fn snapshot(files: &[PathBuf], encoding: Option<&'static Encoding>) -> io::Result<Snapshot> {
    Snapshot::written_by(|copy| {
        let (mut unordered, lines) = read_side_by_side(files, encoding)?;
        lines.into_iter().try_for_each(|(start, length)| {
            unordered.seek(SeekFrom::Start(start))?;
            io::copy(&mut (&unordered).take(length), copy).map(drop)
        })
    })
}

/// To name a folder is to grant it, so what a grant leaves out is no row. A link that leads to an
/// ordinary file elsewhere needs that file's grant.
fn select(pattern: &str, output: Option<&Path>, readable: &Readable) -> Result<Vec<PathBuf>> {
    let glob = Glob::new(pattern, "**");
    let real = |path: &Path| paths::real(path).unwrap_or_else(|_| path.to_owned());
    let (folder, output) = (real(&glob.folder), output.map(real));
    let mut files = Vec::new();
    for path in glob.paths()? {
        let target = real(&path);
        // Word keeps such a file beside each one that is open.
        let is_lock = path
            .file_name()
            .is_some_and(|it| it.as_encoded_bytes().starts_with(b"~$"));
        if path.is_dir() || is_lock || Some(&target) == output.as_ref() {
            continue;
        }
        let covers = |folder: &Path| paths::covers(folder, &target, &readable.private);
        let is_private = (readable.private.iter())
            .any(|private| target.starts_with(private) && !folder.starts_with(private));
        // The pattern has chosen a hidden file that it reaches through no link.
        let is_direct = target == folder.join(path.strip_prefix(&glob.folder).unwrap_or(&path));
        let folders = || readable.folders.iter().chain([&folder]);
        let is_hidden = target
            .components()
            .next_back()
            .is_some_and(paths::is_hidden);
        if is_direct && !is_private || folders().any(|it| covers(it)) {
            files.push(path);
        } else if !is_private && !is_hidden && !folders().any(|it| target.starts_with(it)) {
            let (link, far) = (path.display(), target.display());
            let message = format!("{link} is a link to {far}, which may not be read");
            let need = Grant::new(Access::Read, far.to_string());
            let hint = format!("remove it, or pass {need}; a folder's grant covers its files");
            return Err(Error::new(Kind::Usage, message).with_hint(hint));
        }
    }
    match files.is_empty() {
        true => Err(Error::new(Kind::Usage, format!("{pattern} has no files"))),
        false => Ok(files),
    }
}

/// Gives a file of lines in the order in which they were ready, and each line's start and length in
/// the order of `files`.
fn read_side_by_side(
    files: &[PathBuf],
    encoding: Option<&'static Encoding>,
) -> io::Result<(File, Vec<(u64, u64)>)> {
    let written = Mutex::new((tempfile::tempfile()?, vec![(0, 0); files.len()]));
    let next = AtomicUsize::new(0);
    let work = || loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let Some(file) = files.get(index) else {
            return io::Result::Ok(());
        };
        let line = serde_json::to_string(&read(file, encoding))? + "\n";
        let (unordered, lines) = &mut *written.lock();
        lines[index] = (unordered.stream_position()?, line.len() as u64);
        unordered.write_all(line.as_bytes())?;
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..documents::at_once()).map(|_| scope.spawn(work)));
        let mut ends = threads.into_iter().map(|thread| thread.join());
        ends.try_for_each(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    Ok(written.into_inner())
}

fn read(file: &Path, encoding: Option<&'static Encoding>) -> Copied {
    let path = file.to_string_lossy().into_owned();
    let options = documents::Options {
        encoding,
        ..Default::default()
    };
    let (digest, sha256, document) = match content::read_up_to(&path, file, documents::MAX_BYTES) {
        Ok(bytes) => (
            Digest::of(&bytes),
            content::sha256(&*bytes).ok(),
            documents::read(&path, &bytes, options),
        ),
        Err(error) if error.kind == Kind::Limit => (
            content::digest_of(file),
            File::open(file).and_then(content::sha256).ok(),
            documents::read_file(&path, file, options),
        ),
        Err(error) => (Digest::of(path.as_bytes()), None, Err(error)),
    };
    Copied {
        path,
        digest,
        sha256,
        document: document.map(|document| Document {
            pages: Vec::new(),
            ..document
        }),
    }
}

pub fn rows(snapshot: impl BufRead) -> impl Iterator<Item = Result<RawRow>> {
    snapshot.lines().zip(1..).map(|(line, number)| {
        let line = line.map_err(unreadable)?;
        let file: Copied = serde_json::from_str(&line).map_err(unreadable)?;
        Ok(row(file, number, line.len()))
    })
}

/// The row that this file would be in its folder. One that is not granted has only its name.
pub fn file_row(path: &Path, is_granted: bool) -> RawRow {
    if is_granted {
        return row(read(path, None), 1, 0);
    }
    let path = path.to_string_lossy().into_owned();
    let refusal = Error::new(Kind::Input, format!("no grant lets {path} be read"));
    let unread = Copied {
        digest: Digest::of(path.as_bytes()),
        sha256: None,
        document: Err(refusal),
        path,
    };
    row(unread, 1, 0)
}

fn row(file: Copied, number: u64, bytes: usize) -> RawRow {
    let name = Path::new(&file.path).file_name().unwrap_or_default();
    let (path, name) = (&file.path, name.to_string_lossy());
    let cells = json!({ "path": path, "name": name, "text": null, "sha256": file.sha256 });
    let mut row = RawRow::new(number, bytes, cells);
    let document = file.document.unwrap_or_else(|mut error| {
        if error.kind == Kind::File {
            error.kind = Kind::Input;
        }
        row.fault = Some(error);
        Document::default()
    });
    row.content["text"] = document.text.into();
    if let Some(reason) = document.no_text {
        row.content["no_text"] = reason.into();
    }
    row.file = Some((file.digest, document.attachments));
    row
}
