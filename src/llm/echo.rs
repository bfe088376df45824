//! What a provider needs to see again in the history. It is kept in `Message::echo`.

use serde_json::{Value, json};

use crate::data::message::{JsonMap, Message};

#[derive(Default)]
pub struct Echo {
    /// The reasoning came as `reasoning_content`. Its text is not kept twice.
    pub reasoning_content: bool,
    /// OpenRouter's signed reasoning.
    details: Vec<JsonMap>,
    /// Gemini's signatures: the message's, and each call's by id.
    pub extra_content: Option<Value>,
    pub calls: JsonMap,
}

impl Echo {
    /// Joins a streamed piece of `reasoning_details` to the block that it continues.
    pub fn add_detail(&mut self, piece: JsonMap) {
        let continues = |last: &&mut JsonMap| {
            let same = |key| last.get(key) == piece.get(key);
            same("type") && same("index") && !piece.contains_key("data")
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.push(piece);
        };
        for (key, value) in piece {
            let is_text = key == "text" || key == "summary";
            match (last.entry(key).or_insert(Value::Null), value) {
                (Value::String(text), Value::String(more)) if is_text => text.push_str(&more),
                (_, Value::Null) => {}
                (_, Value::String(empty)) if empty.is_empty() && !is_text => {}
                (known, value) => *known = value,
            }
        }
    }

    pub fn into_value(self, endpoint: &str) -> Option<Value> {
        let mut kept = JsonMap::new();
        if self.reasoning_content {
            kept.insert("reasoning_content".into(), true.into());
        }
        if !self.details.is_empty() {
            kept.insert("reasoning_details".into(), self.details.into());
        }
        if let Some(extra) = self.extra_content {
            kept.insert("extra_content".into(), extra);
        }
        if !self.calls.is_empty() {
            kept.insert("calls".into(), self.calls.into());
        }
        (!kept.is_empty()).then(|| {
            kept.insert("from".into(), json!(endpoint));
            kept.into()
        })
    }
}

/// A message's echo, if `endpoint` is where it came from; else null.
pub fn for_endpoint<'a>(message: &'a Message, endpoint: &str) -> &'a Value {
    let echo = message.echo.as_ref();
    echo.filter(|echo| echo["from"] == endpoint)
        .unwrap_or(&Value::Null)
}
