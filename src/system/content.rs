//! What a file holds: text, an image or a PDF.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::data::digest::Digest;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::message::Attachment;

pub const MAX_BYTES: u64 = 32 << 20;
/// The kinds that providers accept.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub fn too_large(name: &str) -> Error {
    let limit = MAX_BYTES >> 20;
    Error::new(
        Kind::Usage,
        format!("{name} is over the limit of {limit} MiB"),
    )
    .with_hint("send a part of it, or use `mcp-run batch` for one run a line")
}

/// Stops just past the limit.
pub fn read(name: &str, source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = source.take(MAX_BYTES + 1).read_to_end(&mut bytes);
    read.context(Kind::Usage, || format!("cannot read {name}"))?;
    Ok(bytes)
}

/// Goes by the content, since a name can be wrong and a pipe has none.
pub fn recognise(name: &str, bytes: &[u8]) -> Result<Attachment> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_large(name));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let is_text = !malformed && !text.contains('\0');
    let name = name.to_owned();
    match infer::get(bytes).map(|kind| kind.mime_type()) {
        // Text can start as a format's magic number does: "GIF", "BM", "MZ".
        mime_type if is_text && mime_type != Some("application/pdf") => Ok(Attachment::Text {
            name,
            text: text.into_owned(),
        }),
        Some(mime_type) if IMAGE_TYPES.contains(&mime_type) => Ok(Attachment::Image {
            name,
            mime_type: mime_type.to_owned(),
            data: BASE64.encode(bytes),
        }),
        Some("application/pdf") => Ok(Attachment::Pdf {
            name,
            data: BASE64.encode(bytes),
        }),
        mime_type => {
            let what = mime_type.unwrap_or("not UTF-8 text, an image or a PDF");
            Err(
                Error::new(Kind::Usage, format!("cannot attach {name}: it is {what}")).with_hint(
                    "convert it to UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image",
                ),
            )
        }
    }
}

/// A whole file. A pipe or a device is refused, since it may never end.
pub fn read_file(name: &str, path: &Path) -> Result<Vec<u8>> {
    let cannot = || format!("cannot read {name}");
    let about = path.metadata().context(Kind::File, cannot)?;
    if !about.is_file() {
        let what = if about.is_dir() {
            "a folder"
        } else {
            "no ordinary file"
        };
        return Err(Error::new(
            Kind::File,
            format!("{}: it is {what}", cannot()),
        ));
    }
    if about.len() > MAX_BYTES {
        return Err(Error::new(Kind::Limit, &too_large(name).message));
    }
    let bytes = read(name, File::open(path).context(Kind::File, cannot)?);
    bytes.map_err(|error| Error::new(Kind::File, &error.message))
}

/// The default digest stands for a file that cannot be read.
pub fn digest_of(path: &Path) -> Digest {
    read_file("", path).map_or(Digest::default(), |bytes| Digest::of(&bytes))
}
