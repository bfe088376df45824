//! One write, as a line of a plan.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::data::effect::excerpt;
use crate::data::message::JsonMap;
use crate::data::secret;
use crate::data::tool::BUILT_IN;
use crate::store::{PlanId, PlanLine};
use crate::table::respelling::{Locale, is_same};

pub const COLUMNS: [&str; 4] = ["id", "row", "server", "tool"];

#[derive(Serialize, Deserialize)]
pub struct Line {
    pub id: String,
    pub row: i64,
    pub server: String,
    pub tool: String,
    /// With no secret in them.
    pub arguments: JsonMap,
}

/// It starts with a letter, so that no spreadsheet respells it, and ends with a hash of the write.
pub fn id(plan: PlanId, stored: &PlanLine) -> String {
    let seal = stored.content.and(&stored.run.to_le_bytes());
    format!("w{plan:08x}-{}-{:.8}", stored.number, seal.to_string())
}

/// The plan and the line's number.
pub fn read_id(id: &str) -> Option<(PlanId, i64)> {
    let mut parts = id.trim().strip_prefix('w')?.split('-');
    let plan = PlanId::from_str_radix(parts.next()?, 16).ok()?;
    Some((plan, parts.next()?.parse().ok()?))
}

/// An argument's column has its name, unless that is one of ours or would not survive as a header.
pub fn column(argument: &str) -> String {
    let is_ours = COLUMNS.iter().any(|own| own.eq_ignore_ascii_case(argument))
        || argument.starts_with("arguments.");
    match argument.starts_with(char::is_alphabetic) && !is_ours {
        true => argument.trim_end().to_owned(),
        false => format!("arguments.{}", argument.trim_end()),
    }
}

impl Line {
    pub fn of(plan: PlanId, stored: &PlanLine) -> Option<Self> {
        let mut request = stored.write.as_ref()?.1.clone();
        if request["effect"] == "save_memory" {
            let arguments = json!({ "text": request["text"] });
            request = json!({ "server": BUILT_IN, "tool": "memory_save", "arguments": arguments });
        }
        // Whether or not the secret is configured when the plan is read, it is the same placeholder.
        secret::rewrite(&mut request, secret::redact);
        secret::rewrite(&mut request, secret::forget_missing);
        (request["id"], request["row"]) = (id(plan, stored).into(), stored.row.into());
        serde_json::from_value(request).ok()
    }

    pub fn cells(&self) -> JsonMap {
        let own = [
            json!(self.id),
            json!(self.row),
            json!(self.server),
            json!(self.tool),
        ];
        let own = COLUMNS.map(String::from).into_iter().zip(own);
        let arguments = self
            .arguments
            .iter()
            .map(|(name, value)| (column(name), value.clone()));
        own.chain(arguments).collect()
    }

    /// The first field in which a line of a JSON plan is not this one.
    pub fn edited_field(&self, given: &Value) -> Option<String> {
        let own = json!(self);
        let mut fields = COLUMNS.into_iter().chain(["arguments"]);
        fields
            .find(|field| !is_equal(&own[field], &given[field]))
            .map(String::from)
    }

    /// The first column in which a row of a table is not this line, however a spreadsheet respelt it.
    pub fn edited_cell(&self, given: &Value, locale: Locale) -> Option<String> {
        let own = Value::from(self.cells());
        let mut columns = [&own, given]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(JsonMap::keys);
        columns
            .find(|column| !is_same(&own[column], &given[column], locale))
            .cloned()
    }

    pub fn describe(&self) -> String {
        format!(
            "row {}: {} {}",
            self.row,
            self.tool,
            excerpt(&json!(self.arguments).to_string(), 120)
        )
    }
}

/// Programs that rewrite JSON may turn `1.0` into `1`.
fn is_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| is_equal(a, b)))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_equal(a, b))
        }
        _ => a == b || (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64(),
    }
}
