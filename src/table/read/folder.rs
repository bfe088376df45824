//! A row for each file of a folder or a glob.

use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::snapshot::Snapshot;
use super::{Layout, RawRow, malformed, unreadable};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Attachment;
use crate::system::content;
use crate::system::paths::{self, Glob};

/// A line of the snapshot.
#[derive(Serialize, Deserialize)]
struct Copied {
    path: String,
    digest: Digest,
    content: Result<Attachment>,
}

pub fn layout() -> Layout {
    Layout {
        columns: ["path", "name", "text"].map(String::from).into(),
        ..Layout::default()
    }
}

pub fn files(pattern: &Path, output: Option<&Path>) -> Result<Vec<PathBuf>> {
    let pattern = pattern.to_string_lossy();
    let mut files = Glob::new(&pattern, "**").paths()?;
    let output = output.and_then(|output| paths::real(output).ok());
    files.retain(|path| !path.is_dir() && (output.is_none() || paths::real(path).ok() != output));
    match files.is_empty() {
        true => Err(Error::new(Kind::Usage, format!("{pattern} has no files"))),
        false => Ok(files),
    }
}

pub fn snapshot(files: &[PathBuf], encoding: Option<&'static Encoding>) -> io::Result<Snapshot> {
    Snapshot::written_by(|copy| {
        files.iter().try_for_each(|file| {
            let line = serde_json::to_string(&read(file, encoding))? + "\n";
            copy.write_all(line.as_bytes())
        })
    })
}

fn read(file: &Path, encoding: Option<&'static Encoding>) -> Copied {
    let path = file.to_string_lossy().into_owned();
    let bytes = content::read_file(&path, file);
    let digest = Digest::of(bytes.as_deref().unwrap_or(path.as_bytes()));
    let content = bytes.and_then(
        |bytes| match (content::recognise(&path, &bytes), encoding) {
            (Err(_) | Ok(Attachment::Text { .. }), Some(encoding)) => {
                content::recognise(&path, encoding.decode(&bytes).0.as_bytes())
            }
            (content, _) => content,
        },
    );
    Copied {
        path,
        digest,
        content,
    }
}

pub fn rows(snapshot: impl BufRead) -> impl Iterator<Item = Result<RawRow>> {
    snapshot.lines().zip(1..).map(|(line, number)| {
        let line = line.map_err(unreadable)?;
        let Copied { path, digest, content } = serde_json::from_str(&line).map_err(unreadable)?;
        let name = Path::new(&path).file_name().unwrap_or_default().to_string_lossy();
        let mut row = RawRow::new(number, line.len(), json!({ "path": path, "name": name, "text": "" }));
        let mut attachments = Vec::new();
        match content {
            Ok(Attachment::Text { text, .. }) => row.content["text"] = text.replace("\r\n", "\n").into(),
            Ok(attachment) => attachments.push(attachment),
            Err(error) => {
                let hint = "a row is text, an image or a PDF. A glob leaves other files out, and --encoding names a text's encoding";
                row.fault = Some(malformed(error.message.replace("cannot attach", "cannot read")).with_hint(hint));
            }
        }
        row.file = Some((digest, attachments));
        Ok(row)
    })
}
