//! What must hold of any reply. Property tests and the fuzz targets both check it.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::dialect::{Offer, syntax};
use super::echo::Origin;
use super::reply::{Assembly, Decoder};
use super::wire;
use crate::config::models::Wire;
use crate::data::digest::Digest;
use crate::data::error::Result;
use crate::data::message::{Reply, ToolCall};
use crate::data::request::Dialect;
use crate::data::tool::Tool;
use crate::data::ui::{Event, Ui};

pub const WIRES: [Wire; 3] = [Wire::Chat, Wire::Responses, Wire::Messages];
pub const DIALECTS: [Dialect; 3] = [Dialect::Native, Dialect::Xml, Dialect::Json];

#[derive(Default)]
struct Screen(Mutex<String>);

impl Ui for Screen {
    fn show(&self, event: Event<'_>) {
        if let Event::Text(text) = event {
            self.0.lock().push_str(text);
        }
    }
}

fn tools() -> [Arc<Tool>; 1] {
    [Arc::new(Tool {
        name: "echo".into(),
        input_schema: json!({ "properties": { "s": { "type": "string" } } }),
        ..Tool::default()
    })]
}

/// The reply in `body`, and the text that was shown, when it arrives `size` bytes at a time.
fn read(wire: Wire, dialect: Dialect, body: &[u8], size: usize) -> (Result<Reply>, String) {
    let (tools, screen) = (tools(), Screen::default());
    let offer = Offer {
        tools: &tools,
        ..Offer::default()
    };
    let mut assembly = Assembly::new(syntax(dialect), offer, &screen);
    let mut decoder = Decoder::new(wire::reader(wire));
    let origin = Origin {
        endpoint: "endpoint",
        model: "model",
    };
    let reply = (body.chunks(size))
        .try_for_each(|bytes| decoder.feed(bytes, &mut assembly).map(drop))
        .and_then(|()| decoder.end(&mut assembly))
        .and_then(|()| assembly.finish(origin, Digest::default()));
    (reply, screen.0.into_inner())
}

/// Checks that chunking changes nothing, and that a reply's calls have ids of their own.
pub fn read_in_any_chunks(
    wire: Wire,
    dialect: Dialect,
    body: &[u8],
    size: usize,
) -> (Result<Reply>, String) {
    let outcome = read(wire, dialect, body, size);
    assert_eq!(outcome, read(wire, dialect, body, usize::MAX));
    let calls = outcome
        .0
        .as_ref()
        .map_or(&[][..], |reply| &reply.message.tool_calls);
    for (index, call) in calls.iter().enumerate() {
        assert!(!call.id.is_empty() && calls[..index].iter().all(|other| other.id != call.id));
    }
    outcome
}

pub fn stream(deltas: impl IntoIterator<Item = Value>, line_end: &str) -> Vec<u8> {
    let choices = deltas.into_iter().map(|delta| json!({ "delta": delta }));
    let choices = choices.chain([json!({ "finish_reason": "stop" })]);
    let event = |choice| {
        format!(
            "data: {}{line_end}{line_end}",
            json!({ "choices": [choice] })
        )
    };
    choices.map(event).collect::<String>().into_bytes()
}

/// `text` in pieces of `size` characters.
pub fn tokens(text: &str, size: usize) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    characters.chunks(size).map(String::from_iter).collect()
}

/// Checks that a text's reply does not depend on its tokens, and gives it with what was shown.
pub fn read_in_any_tokens(dialect: Dialect, text: &str, size: usize) -> (Result<Reply>, String) {
    let in_tokens_of = |size| {
        let deltas = tokens(text, size)
            .into_iter()
            .map(|token| json!({ "content": token }));
        read(Wire::Chat, dialect, &stream(deltas, "\n"), usize::MAX)
    };
    let outcome = in_tokens_of(size);
    assert_eq!(outcome.0, in_tokens_of(usize::MAX).0, "{text:?}");
    outcome
}

/// Checks that a call in a reply's text comes back whatever its argument holds, and is not shown.
pub fn call_comes_back(dialect: Dialect, argument: &str, size: usize) {
    let call = ToolCall {
        name: "echo".into(),
        arguments: [("s".to_owned(), argument.into())].into_iter().collect(),
        ..ToolCall::default()
    };
    let markup = match syntax(dialect).prompted() {
        Some(prompted) => prompted.call(&call, &tools()),
        None => format!(
            "<tool_call>{}</tool_call>",
            json!({ "name": "echo", "arguments": call.arguments })
        ),
    };
    let text = format!("<think>Not yet: {{</think>Calling it.\n{markup}\nResult: made up");
    let (reply, shown) = read_in_any_tokens(dialect, &text, size);
    let message = reply.unwrap().message;
    let calls = message.tool_calls.into_iter().map(|read| ToolCall {
        id: String::new(),
        ..read
    });
    assert_eq!(calls.collect::<Vec<_>>(), [call], "{text:?}");
    assert_eq!(
        (&*message.content, shown.trim()),
        ("Calling it.", "Calling it."),
        "{text:?}"
    );
}
