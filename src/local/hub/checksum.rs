//! The hash that the hub publishes as a file's ETag.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use aws_lc_rs::digest::{Algorithm, Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use reqwest::header::HeaderMap;

const SHA1_DIGITS: usize = 40;
const SHA256_DIGITS: usize = 64;

/// In hexadecimal: SHA-256 for a large file, and Git's object id for a small one.
#[derive(Clone)]
pub struct Checksum(String);

impl Checksum {
    /// `headers` must be the hub's own. The storage that it redirects to has ETags of another kind.
    pub fn published(headers: &HeaderMap) -> Option<Self> {
        let etag = headers.get("x-linked-etag").or(headers.get("etag"))?;
        let hash = etag.to_str().ok()?.trim_start_matches("W/");
        let hash = hash.trim_matches('"').to_lowercase();
        let is_hex = hash.bytes().all(|digit| digit.is_ascii_hexdigit());
        (is_hex && matches!(hash.len(), SHA1_DIGITS | SHA256_DIGITS)).then_some(Self(hash))
    }

    pub fn matches(&self, path: &Path) -> io::Result<bool> {
        if self.0.len() == SHA256_DIGITS {
            return Ok(self.0 == hash(&SHA256, "", path)?);
        }
        let git_header = format!("blob {}\0", path.metadata()?.len());
        // A mirror may give the plain SHA-1 of the contents.
        Ok(
            self.0 == hash(&SHA1_FOR_LEGACY_USE_ONLY, &git_header, path)?
                || self.0 == hash(&SHA1_FOR_LEGACY_USE_ONLY, "", path)?,
        )
    }
}

fn hash(algorithm: &'static Algorithm, prefix: &str, path: &Path) -> io::Result<String> {
    let mut source = prefix.as_bytes().chain(File::open(path)?);
    let (mut context, mut buffer) = (Context::new(algorithm), vec![0; 1 << 20]);
    while let count @ 1.. = source.read(&mut buffer)? {
        context.update(&buffer[..count]);
    }
    let digest = context.finish();
    Ok(digest.as_ref().iter().map(|b| format!("{b:02x}")).collect())
}
