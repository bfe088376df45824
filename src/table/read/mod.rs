//! Rows, from files as people save them. Everything here blocks, and holds one row at a time.

mod appearance;
mod delimited;
mod digits;
mod doubts;
mod folder;
mod header;
mod json;
mod lines;
mod options;
mod query;
mod signature;
mod snapshot;
mod table;
mod workbook;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;

use crate::data::digest::Digest;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::message::Attachment;
use crate::system::paths;
use doubts::{Choice, Doubt};
pub use folder::file_row;
pub use header::same_name;
use lines::Lines;
pub use options::{Format, Options};
use snapshot::Snapshot;

pub const MAX_ROW_BYTES: usize = 16 << 20;
/// How much of a file is looked at to tell its format.
const HEAD_BYTES: usize = 64 << 10;

/// How large a row may be.
#[derive(Clone, Copy)]
struct Limits {
    bytes: usize,
    depth: usize,
}

impl Limits {
    const USUAL: Self = Self {
        bytes: MAX_ROW_BYTES,
        depth: 64,
    };
    /// The depth is as far as the JSON parser goes.
    const HIGHEST: Self = Self {
        bytes: 1 << 30,
        depth: 127,
    };

    fn too_large(self) -> Error {
        let limit = self.bytes >> 20;
        let message = format!("the row is larger than the limit of {limit} MiB");
        Error::new(Kind::Limit, message)
    }
}

/// What is known of a file before its first row.
#[derive(Clone, Default)]
pub struct Layout {
    /// Empty unless the file has a header.
    pub columns: Vec<String>,
    pub separator: Option<u8>,
    /// Of a workbook.
    pub sheet: Option<String>,
    /// It has a BOM or a legacy encoding, so its owner's spreadsheet needs a BOM to read UTF-8.
    pub wants_bom: bool,
    /// Its rows are files.
    pub is_folder: bool,
    pub warnings: Vec<String>,
}

impl Layout {
    /// Whether it may come from a place where 1.234 is more than a thousand.
    pub fn points_may_group(&self) -> bool {
        self.separator == Some(b';') || self.sheet.is_some()
    }
}

pub struct RawRow {
    /// Where it starts, counted from 1.
    pub line: u64,
    pub bytes: usize,
    /// Of a malformed row, as much as could be read.
    pub content: Value,
    pub fault: Option<Error>,
    /// If the row is a file: the digest of its bytes, and its image or PDF.
    pub file: Option<(Digest, Vec<Attachment>)>,
    /// It may not be data, and the user has not said what to do with it. That is its fault too.
    doubt: Option<Doubt>,
}

impl RawRow {
    fn new(line: u64, bytes: usize, content: Value) -> Self {
        Self {
            line,
            bytes,
            content,
            fault: None,
            file: None,
            doubt: None,
        }
    }

    fn malformed(line: u64, text: &[u8], fault: Error) -> Self {
        let start = String::from_utf8_lossy(&text[..text.len().min(1000)]);
        Self {
            fault: Some(fault),
            ..Self::new(line, start.len(), start.into())
        }
    }
}

/// An error ends the file. A row that is only malformed has a `fault`.
pub type Rows<'a> = &'a mut dyn Iterator<Item = Result<RawRow>>;

type Take<'a> = &'a mut dyn FnMut(Layout, Rows<'_>) -> Result<()>;

#[derive(Clone)]
pub struct Source {
    path: PathBuf,
    /// `None` for stdin or a pipe.
    pub file: Option<PathBuf>,
    /// It is a folder or a glob, whose files are the rows.
    pub is_folder: bool,
    snapshot: Option<Snapshot>,
    pub options: Options,
    /// Its options come from a command line, so a warning may name a flag.
    has_flags: bool,
    /// Which of a folder's files may be rows.
    pub readable: paths::Readable,
    limits: Limits,
    settled: Arc<Settled>,
}

/// What the first read of a source has worked out, so that later ones give the same rows sooner.
#[derive(Default)]
struct Settled {
    /// The columns that it wanted. Once this is set, no row is in doubt.
    wanted: OnceLock<Vec<String>>,
    sheet: OnceLock<workbook::Sheet>,
}

impl Source {
    pub fn new(path: &Path, options: Options) -> Result<Self> {
        let mut file = None;
        let cannot = || format!("cannot read {}", path.display());
        let is_folder = path.is_dir() || !path.exists() && paths::is_glob(&path.to_string_lossy());
        if is_folder {
            file = Some(paths::real(path).context(Kind::Usage, cannot)?);
        } else if path != Path::new("-") {
            let metadata = path.metadata().context(Kind::Usage, cannot)?;
            if metadata.is_file() {
                File::open(path).context(Kind::Usage, cannot)?;
                file = Some(path.canonicalize().context(Kind::Usage, cannot)?);
            }
        }
        if options.query.is_some() && (is_folder || file.is_none()) {
            return Err(Error::new(Kind::Usage, "--query needs one SQLite file"));
        }
        Ok(Self {
            path: path.to_owned(),
            file,
            is_folder,
            snapshot: None,
            options,
            has_flags: true,
            readable: paths::Readable::default(),
            limits: Limits::USUAL,
            settled: Arc::default(),
        })
    }

    pub fn of_text(text: &str, format: Format) -> Result<Self> {
        let snapshot = Snapshot::of_stream(text.as_bytes());
        Ok(Self {
            path: "the text".into(),
            file: None,
            is_folder: false,
            snapshot: Some(
                snapshot.context(Kind::File, || "cannot use the temporary folder".into())?,
            ),
            options: Options {
                format: Some(format),
                totals: Some(Choice::Read),
                notes: Some(Choice::Read),
                ..Options::default()
            },
            has_flags: false,
            readable: paths::Readable::default(),
            limits: Limits::USUAL,
            settled: Arc::default(),
        })
    }

    /// For a file that we wrote, whose rows are as large as they had to be.
    pub fn without_row_limits(mut self) -> Self {
        self.limits = Limits::HIGHEST;
        self
    }

    /// Copies the input, so that every later [`Self::read`] gives the same rows, whatever happens
    /// to the file. A pipe is read to its end. A folder's `output` is not one of its rows.
    pub fn with_snapshot(mut self, output: Option<&Path>) -> Result<Self> {
        let snapshot = match &self.file {
            _ if self.is_folder => {
                let encoding = self.options.encoding;
                Ok(folder::copy(&self.path, output, &self.readable, encoding)?)
            }
            Some(file) if let Some(sql) = &self.options.query => Ok(query::copy(file, sql)?),
            Some(file) => Snapshot::of_file(file),
            None => self.open().and_then(Snapshot::of_stream),
        };
        let cannot = || format!("cannot copy {} to the temporary folder", self.name());
        self.snapshot = Some(snapshot.context(Kind::Usage, cannot)?);
        self.settled = Arc::default();
        Ok(self)
    }

    /// The file or folder that no row should change. The rows of a query are there to be written back.
    pub fn protected(&self) -> Option<PathBuf> {
        match self.is_folder {
            true => Some(paths::Glob::new(&self.path.to_string_lossy(), "").folder),
            false => self.file.clone().filter(|_| self.options.query.is_none()),
        }
    }

    /// Whether it can be read only once.
    pub fn is_stream(&self) -> bool {
        self.file.is_none() && self.snapshot.is_none()
    }

    fn open(&self) -> io::Result<Box<dyn Read>> {
        Ok(match (&self.snapshot, self.path.to_str()) {
            (Some(snapshot), _) => Box::new(snapshot.clone()),
            (None, Some("-")) => Box::new(io::stdin()),
            (None, _) => Box::new(File::open(&self.path)?),
        })
    }

    pub fn name(&self) -> String {
        match self.path.to_str() {
            Some("-") => "stdin".to_owned(),
            _ => self.path.display().to_string(),
        }
    }

    /// A file's absolute path, or else the name that was given.
    pub fn identity(&self) -> String {
        let path = self.file.as_ref().unwrap_or(&self.path);
        path.to_string_lossy().into_owned()
    }

    /// Opens the file and hands its rows to `take`. The `wanted` columns help to find the header.
    /// If a table has rows that may not be data, it fails before the first row, and names them.
    pub fn read(
        &self,
        wanted: &[&str],
        take: impl FnOnce(Layout, Rows<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut take = Some(take);
        self.read_checked(wanted, &mut |layout, rows| {
            take.take().expect("the rows are handed over once")(layout, rows)
        })
    }

    fn read_checked(&self, wanted: &[&str], take: Take<'_>) -> Result<()> {
        self.settle(wanted)?;
        match self.settled.wanted.get() {
            Some(settled) => {
                self.read_rows(&Vec::from_iter(settled.iter().map(String::as_str)), take)
            }
            None => self.read_rows(wanted, take),
        }
    }

    /// Checks the whole table for rows that may not be data, unless that is done or it is a stream.
    pub fn settle(&self, wanted: &[&str]) -> Result<()> {
        if self.is_stream() || self.settled.wanted.get().is_some() {
            return Ok(());
        }
        self.read_rows(wanted, &mut |layout, rows| match layout.separator.is_some()
            || layout.sheet.is_some()
        {
            true => doubts::refuse(&self.name(), rows),
            false => Ok(()),
        })?;
        let owned = || wanted.iter().map(|name| (*name).to_owned()).collect();
        self.settled.wanted.get_or_init(owned);
        Ok(())
    }

    fn read_rows(&self, wanted: &[&str], take: Take<'_>) -> Result<()> {
        let cannot = || format!("cannot read {}", self.name());
        let bytes = self.open().context(Kind::Usage, cannot)?;
        let mut bytes = BufReader::with_capacity(HEAD_BYTES, bytes);
        if self.is_folder {
            return take(folder::layout(), &mut folder::rows(bytes));
        }
        if self.options.query.is_some() {
            let (layout, mut rows) = query::rows(bytes)?;
            return take(layout, &mut rows);
        }
        let magic = bytes.fill_buf().context(Kind::Usage, cannot)?.to_vec();
        let format = self.options.format.or_else(|| self.format_by_name());
        if magic.starts_with(b"PK\x03\x04") {
            // A zip file is read from its end, so a pipe is saved first.
            let Some(file) = &self.snapshot else {
                let snapshot = Some(Snapshot::of_stream(bytes).context(Kind::Usage, cannot)?);
                return Self {
                    snapshot,
                    ..self.clone()
                }
                .read_checked(wanted, take);
            };
            return workbook::read(self, file, &magic, wanted, take);
        }
        let mut layout = Layout {
            wants_bom: self.options.encoding.is_some() || Encoding::for_bom(&magic).is_some(),
            ..Layout::default()
        };
        let text = DecodeReaderBytesBuilder::new()
            .encoding(self.options.encoding)
            .bom_override(true)
            .strip_bom(true)
            .utf8_passthru(true)
            .build(bytes);
        let mut lines = Lines::new(Box::new(text), self.limits);
        let head = lines.head().context(Kind::Usage, cannot)?;
        signature::refuse_binary(&self.name(), &magic, head, self.options.delimiter)?;
        let format = format.map_or_else(|| self.format_by_content(head, wanted), Ok)?;
        if format != Format::Text && head.trim_ascii_start().starts_with(b"```") {
            return Err(self.refusal("starts with a code fence", "delete the lines with ```"));
        }
        if format != Format::Text {
            signature::refuse_markup(&self.name(), head)?;
        }
        match format {
            Format::Jsonl | Format::Json => take(layout, &mut json::rows(lines, format)?),
            Format::Csv | Format::Tsv => {
                let separator = delimited::separator(&mut lines, self, format, wanted)?;
                layout.separator = Some(separator);
                let records = delimited::records(lines, separator);
                table::read(self, layout, records, wanted, take)
            }
            Format::Text => take(layout, &mut lines::rows(lines)),
            Format::Xlsx if head.is_empty() => Err(self.refusal("is empty", "save it again")),
            Format::Xlsx => Err(self.refusal(
                "is text, and not an xlsx workbook",
                "name its format, such as --format csv",
            )),
        }
    }

    fn refusal(&self, what: &str, hint: &str) -> Error {
        Error::new(Kind::Usage, format!("{} {what}", self.name())).with_hint(hint)
    }

    fn format_by_content(&self, head: &[u8], wanted: &[&str]) -> Result<Format> {
        signature::refuse_markup(&self.name(), head)?;
        let as_table = self.options.delimiter.is_some() || self.options.header_line.is_some();
        if json::starts(head) {
            Ok(Format::Jsonl)
        } else if as_table || (!wanted.is_empty() && header::names_all(head, wanted)) {
            Ok(Format::Csv)
        } else if header::may_be_header(head) {
            Err(self.refusal(
                "could be a table, or lines of plain text",
                "say which: --format csv, or --format text",
            ))
        } else {
            Ok(Format::Text)
        }
    }

    fn format_by_name(&self) -> Option<Format> {
        let extension = self.path.extension()?.to_str()?.to_ascii_lowercase();
        Some(match extension.as_str() {
            "csv" => Format::Csv,
            "tsv" | "tab" => Format::Tsv,
            "jsonl" | "ndjson" => Format::Jsonl,
            "json" => Format::Json,
            "xlsx" | "xlsm" => Format::Xlsx,
            "txt" | "md" => Format::Text,
            _ => return None,
        })
    }
}

fn malformed(message: impl Into<String>) -> Error {
    Error::new(Kind::Input, message)
}

fn not_utf8() -> Error {
    malformed("the text is not UTF-8")
        .with_hint("name the file's encoding, such as --encoding gbk or --encoding windows-1252")
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    malformed(format!("cannot read the input: {cause}"))
}
