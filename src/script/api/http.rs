use rhai::{Dynamic, Map};
use serde_json::{Value, json};

use super::{Call, Outcome, Topic, tool_call};
use crate::data::tool::ToolResult;
use crate::script::errors::Failure;
use crate::script::values;

#[derive(Clone)]
struct Http;

#[rustfmt::skip]
pub const REQUEST_OPTIONS: &[&str] = &[
    "headers", "query", "timeout", "repeatable", "read_only", "if_in_doubt", "form", "multipart", "body",
];
pub const POST_OPTIONS: &[&str] = REQUEST_OPTIONS.split_at(8).0;
pub const GET_OPTIONS: &[&str] = REQUEST_OPTIONS.split_at(3).0;

pub const TOPIC: Topic = Topic {
    name: "http",
    global: Some(|| Dynamic::from(Http)),
    functions: functions! {
        /// Fetches a URL. A status of 400 or more throws the kind `http`.
        ///
        /// | option | meaning |
        /// |---|---|
        /// | `query` | a map that is encoded into the URL. Put a user's text here, and not in the URL |
        /// | `headers` | a map of headers |
        /// | `timeout` | in seconds, 60 by default |
        ///
        /// ```rhai
        /// http.get("https://api.example.com/search", #{ query: #{ q: input } }).data
        /// ```
        "http.get(url: string, options?: map) -> response" => get,
        /// Sends `body`: a string as it is, and a map or an array as JSON. It takes the options of
        /// `http.get`, [those of a write](reach.md#writes), and one of these in place of `body`:
        ///
        /// | option | meaning |
        /// |---|---|
        /// | `form` | a map that is sent as a web form. An array repeats its field, and `()` is left out |
        /// | `multipart` | the same, where a value may also be a file: `#{ path, name?, mime_type? }`, or an attachment |
        ///
        /// ```rhai
        /// let headers = #{ "Idempotency-Key": uuid() };
        /// http.post("https://api.example.com/notes", #{ text: input }, #{ headers: headers, repeatable: true }).status
        /// ```
        "http.post(url: string, body: any, options?: map) -> response" => post,
        /// As `http.post`, with any method. The body is the option `body`.
        ///
        /// ```rhai
        /// http.request("PUT", "https://api.example.com/notes/7", #{ body: #{ done: true } }).status
        /// ```
        "http.request(method: string, url: string, options?: map) -> response" => request,
        /// Saves what a URL gives as a file, which it replaces. It takes the options of `http.get`.
        "http.download(url: string, path: string, options?: map) -> response" => download,
        /// Tools for a model, as `fs.tools` gives: `http_get` and `http_request`.
        ///
        /// ```rhai
        /// http.tools().map(|tool| tool.name)
        /// ```
        "http.tools(options?: map) -> [tool]" => |call| tool_call::offer(call, "http"),
    },
};

fn get(call: &mut Call) -> Outcome {
    let (arguments, options) = (
        json!({ "url": call.text(0).as_str() }),
        call.options(1, GET_OPTIONS)?,
    );
    tool_call::built_in(call, "http_get", arguments, options, |result| {
        response(call, result)
    })
}

fn post(call: &mut Call) -> Outcome {
    let body = values::to_json(call.arguments[1])?;
    let arguments = json!({ "method": "POST", "url": call.text(0).as_str(), "body": body });
    let mut options = call.options(2, POST_OPTIONS)?;
    pin_files(call, &mut options)?;
    tool_call::built_in(call, "http_request", arguments, options, |result| {
        response(call, result)
    })
}

fn request(call: &mut Call) -> Outcome {
    let arguments = json!({ "method": call.text(0).to_uppercase(), "url": call.text(1).as_str() });
    let mut options = call.options(2, REQUEST_OPTIONS)?;
    pin_files(call, &mut options)?;
    tool_call::built_in(call, "http_request", arguments, options, |result| {
        response(call, result)
    })
}

fn download(call: &mut Call) -> Outcome {
    let arguments = json!({ "url": call.text(0).as_str(), "path": call.text(1).as_str() });
    let options = call.options(2, GET_OPTIONS)?;
    tool_call::built_in(call, "http_download", arguments, options, |result| {
        response(call, result)
    })
}

/// Adds its hash to each file of `multipart`, so that the journal and a plan cover what is in the
/// file without holding it.
fn pin_files(call: &Call, options: &mut Map) -> Result<(), Failure> {
    let Some(given) = options.get_mut("multipart") else {
        return Ok(());
    };
    let mut fields = values::to_fields(&*values::as_map(given, "`multipart`")?)?;
    let parts = fields.values_mut().flat_map(|value| match value {
        Value::Array(items) => items.as_mut_slice(),
        one => std::slice::from_mut(one),
    });
    for part in parts.filter(|part| part["path"].is_string()) {
        let arguments = json!({ "path": part["path"] });
        let text = |result: &ToolResult| Ok(result.text().into());
        let hash = tool_call::built_in(call, "fs_sha256", arguments, Map::new(), text)?;
        part["sha256"] = hash.to_string().into();
    }
    *given = values::from_fields(&fields);
    Ok(())
}

fn response(call: &Call, result: &ToolResult) -> Outcome {
    // What `resume --answer` gave has only a text.
    let bare = json!({ "status": 200, "headers": {} });
    let known = result
        .structured
        .as_ref()
        .unwrap_or(&bare)
        .as_object()
        .into_iter()
        .flatten();
    let text = result.text();
    let data = match call.reads_data() {
        true => values::parse::text(call.task, &text)?.unwrap_or_default(),
        false => Dynamic::UNIT,
    };
    let known = known.map(|(name, value)| (name.as_str(), values::from_json(value)));
    Ok(values::map(
        known.chain([("data", data), ("text", text.into())]),
    ))
}
