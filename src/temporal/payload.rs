//! Our messages as Temporal's payloads: JSON, with no secret in it, and of a size that it takes.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads};

use crate::data::effect::json_of;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::secret;

/// Temporal refuses a payload past 2 MiB. The rest is room for an error message.
pub const MAX_BYTES: usize = 2_000_000;

/// Placeholders are never turned back into secrets, or whoever can submit a row could read a
/// worker's secret by naming it.
pub fn redacted(message: &impl Serialize) -> Value {
    let mut value = json_of(message);
    secret::rewrite(&mut value, secret::redact);
    value
}

/// `what` is the subject of the error's sentence.
pub fn encode(message: &impl Serialize, what: &str) -> Result<Payloads> {
    let json = redacted(message).to_string();
    if json.len() > MAX_BYTES {
        return Err(too_large(what));
    }
    Ok(of_json(json))
}

pub fn of_json(json: String) -> Payloads {
    let payload = Payload {
        metadata: [("encoding".to_owned(), b"json/plain".to_vec())].into(),
        data: json.into_bytes(),
        ..Payload::default()
    };
    Payloads {
        payloads: vec![payload],
    }
}

pub fn decode<T: DeserializeOwned>(payloads: Option<&Payloads>) -> Result<T> {
    let payload = payloads.and_then(|all| all.payloads.first());
    let json = payload.map_or(&b"null"[..], |payload| &payload.data);
    serde_json::from_slice(json)
        .context(Kind::Config, || "cannot read a message in Temporal".into())
        .map_err(|error| error.with_hint("run one version of mcp-run on every machine"))
}

pub fn too_large(what: &str) -> Error {
    let megabytes = MAX_BYTES / 1_000_000;
    let message = format!("{what} more than the {megabytes} MB that Temporal carries");
    Error::new(Kind::Limit, message)
        .with_hint("pass large things by name or URL, or run the batch without --temporal")
}
