//! Files, the clipboard and piped stdin, as a run's input and attachments.

use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::data::error::{Context, Error, Kind, Result};
use crate::data::message::Attachment;

pub const MAX_BYTES: u64 = 32 << 20;
/// The kinds that providers accept.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// What `--attach` and `--clipboard` name.
pub fn gather(files: &[PathBuf], clipboard: bool) -> Result<Vec<Attachment>> {
    let files = files.iter().map(|path| from_file(path));
    files.chain(clipboard.then(from_clipboard)).collect()
}

/// Piped stdin, as text or an image. `None` on a terminal, or if it is empty.
pub async fn piped() -> Result<Option<Attachment>> {
    if io::stdin().is_terminal() {
        return Ok(None);
    }
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // Not tokio's blocking pool, whose shutdown would wait for a pipe that stays open.
    std::thread::spawn(move || sender.send(read("stdin", io::stdin())));
    let bytes = receiver.await.map_err(|_| Error::interrupted())??;
    (!bytes.is_empty())
        .then(|| recognise("stdin", &bytes))
        .transpose()
}

pub fn too_large(name: &str) -> Error {
    let limit = MAX_BYTES >> 20;
    Error::new(
        Kind::Usage,
        format!("{name} is over the limit of {limit} MiB"),
    )
    .with_hint("send a part of it, or use `mcp-run batch` for one run a line")
}

fn from_file(path: &Path) -> Result<Attachment> {
    let name = path.display().to_string();
    let file = File::open(path).context(Kind::Usage, || format!("cannot read {name}"))?;
    match read(&name, file)?.as_slice() {
        [] => Err(Error::new(
            Kind::Usage,
            format!("cannot attach {name}: it is empty"),
        )),
        bytes => recognise(&name, bytes),
    }
}

fn read(name: &str, source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = source.take(MAX_BYTES + 1).read_to_end(&mut bytes);
    read.context(Kind::Usage, || format!("cannot read {name}"))?;
    Ok(bytes)
}

/// Goes by the content, since a name can be wrong and a pipe has none.
fn recognise(name: &str, bytes: &[u8]) -> Result<Attachment> {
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

fn from_clipboard() -> Result<Attachment> {
    const NAME: &str = "clipboard";
    let mut clipboard = arboard::Clipboard::new()
        .context(Kind::Usage, || "cannot open the clipboard".into())
        .map_err(|error| error.with_hint("with no desktop, pipe the text in or use --attach"))?;
    // An image first: a browser offers a copied one as its address too.
    if let Ok(image) = clipboard.get_image() {
        let png = to_png(&image).context(Kind::Usage, || "cannot read the copied image".into())?;
        return recognise(NAME, &png);
    }
    match clipboard.get_text() {
        Ok(text) if !text.is_empty() => recognise(NAME, text.as_bytes()),
        Ok(_) | Err(arboard::Error::ContentNotAvailable) => Err(Error::new(
            Kind::Usage,
            "the clipboard holds neither text nor an image",
        )),
        Err(error) => Err(error).context(Kind::Usage, || "cannot read the clipboard".into()),
    }
}

fn to_png(image: &arboard::ImageData) -> anyhow::Result<Vec<u8>> {
    let mut png = Cursor::new(Vec::new());
    image::write_buffer_with_format(
        &mut png,
        &image.bytes,
        image.width.try_into()?,
        image.height.try_into()?,
        image::ColorType::Rgba8,
        image::ImageFormat::Png,
    )?;
    Ok(png.into_inner())
}
