//! Content hashes. They are stored, so how they are made is part of the store's format.

use std::fmt;

use serde_json::Value;

use crate::data::secret::{self, Rewrite};

/// The first 128 bits of a BLAKE3 hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 16]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let mut digest = [0; 16];
        digest.copy_from_slice(&blake3::hash(bytes).as_bytes()[..16]);
        Self(digest)
    }

    /// Hashes `value` as canonical JSON: keys sorted, and no spaces.
    pub fn of_content(value: &Value) -> Self {
        Self::of_canonical(value, |text| text.into())
    }

    /// The same with placeholders for configured values, so it depends on the configuration.
    pub fn of_json(value: &Value) -> Self {
        Self::of_canonical(value, secret::mask)
    }

    fn of_canonical(value: &Value, change: Rewrite) -> Self {
        let mut canonical = Vec::with_capacity(1024);
        write_canonical(value, change, &mut canonical);
        Self::of(&canonical)
    }

    /// [`Self::of`] all that `bytes` gives.
    pub fn of_stream(bytes: impl std::io::Read) -> std::io::Result<Self> {
        let mut digest = Self::default();
        blake3::Hasher::new()
            .update_reader(bytes)?
            .finalize_xof()
            .fill(&mut digest.0);
        Ok(digest)
    }

    /// A hash of this one followed by `more`.
    #[must_use]
    pub fn and(self, more: &[u8]) -> Self {
        Self::of(&[&self.0, more].concat())
    }

    pub fn parse(hex: &str) -> Option<Self> {
        let number = u128::from_str_radix(hex, 16).ok()?;
        Some(Self(number.to_be_bytes()))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl serde::Serialize for Digest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Digest {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let hex = String::deserialize(deserializer)?;
        Self::parse(&hex).ok_or_else(|| serde::de::Error::custom("not a hash"))
    }
}

fn write_canonical(value: &Value, change: Rewrite, out: &mut Vec<u8>) {
    match value {
        Value::String(text) => write_json(&change(text), out),
        Value::Array(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_canonical(item, change, out);
            }
            out.push(b']');
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_unstable_by_key(|(key, _)| *key);
            out.push(b'{');
            for (index, (key, field)) in fields.into_iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_json(&change(key), out);
                out.push(b':');
                write_canonical(field, change, out);
            }
            out.push(b'}');
        }
        scalar => write_json(scalar, out),
    }
}

/// Appends a string or a `Value` to `out` as JSON.
pub fn write_json(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("JSON values serialise, and a Vec takes any write");
}
