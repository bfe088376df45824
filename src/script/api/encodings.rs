use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Call, Outcome, Topic};
use crate::data::error::{Context, Kind};
use crate::system::content::hex;

/// All but what RFC 3986 calls unreserved.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub const TOPIC: Topic = Topic {
    name: "Hashes and encodings",
    global: None,
    functions: functions! {
        /// The SHA-256 of a text's UTF-8, in hex.
        "sha256(text: string) -> string" => sha256,
        /// The HMAC-SHA-256 of a text, in hex, as webhooks are signed.
        "hmac_sha256(key: string, text: string) -> string" => hmac_sha256,
        /// A text's UTF-8 in base64, with padding.
        "to_base64(text: string) -> string" => to_base64,
        /// The text in base64, which may be the kind for URLs, and have line breaks or no padding.
        "from_base64(base64: string) -> string" => from_base64,
        /// A text as one part of a URL. A space is `%20`.
        ///
        /// ```rhai
        /// `https://example.com/people/${url_encode("Ada / Bob")}`
        /// ```
        "url_encode(text: string) -> string" => url_encode,
    },
};

fn sha256(call: &mut Call) -> Outcome {
    let text = call.text(0);
    call.compute(|| {
        Ok(hex(
            digest::digest(&digest::SHA256, text.as_bytes()).as_ref()
        ))
    })
}

fn hmac_sha256(call: &mut Call) -> Outcome {
    let (key, text) = (call.text(0), call.text(1));
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
    call.compute(|| Ok(hex(hmac::sign(&key, text.as_bytes()).as_ref())))
}

fn to_base64(call: &mut Call) -> Outcome {
    let text = call.text(0);
    call.task.reserve(text.len() / 3 * 4)?;
    call.compute(|| Ok(STANDARD.encode(text.as_bytes())))
}

fn from_base64(call: &mut Call) -> Outcome {
    let given = call.text(0);
    call.task.reserve(2 * given.len())?;
    call.compute(|| {
        let digits = given.trim_end().trim_end_matches('=').bytes();
        let digits = digits.filter_map(|digit| match digit {
            b'-' => Some(b'+'),
            b'_' => Some(b'/'),
            digit => (!digit.is_ascii_whitespace()).then_some(digit),
        });
        let bytes = STANDARD_NO_PAD.decode(Vec::from_iter(digits));
        let bytes = bytes.context(Kind::Script, || "the text is not base64".into())?;
        String::from_utf8(bytes).context(Kind::Script, || "the base64 is not of UTF-8 text".into())
    })
}

fn url_encode(call: &mut Call) -> Outcome {
    let text = call.text(0);
    call.task.reserve(3 * text.len())?;
    call.compute(|| Ok(utf8_percent_encode(&text, ENCODED).to_string()))
}
