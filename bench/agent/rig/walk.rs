//! Answers "Walk from N in K steps." by calling `step` K times, each with the last result.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

const CHUNK_START: &str = r#"data: {"id":"chatcmpl-0123456789abcdef","object":"chat.completion.chunk","created":1700000000,"model":"mock","#;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow, alias = "input")]
    messages: Vec<Message<'a>>,
    #[serde(borrow)]
    tools: &'a RawValue,
    stream: bool,
}

#[derive(Deserialize)]
struct Message<'a> {
    role: Option<&'a str>,
    #[serde(borrow, alias = "output")]
    content: Option<&'a RawValue>,
}

pub struct Step {
    pub start: u64,
    /// The tool to call and its namespace, unless the walk is over.
    tool: Option<(String, Option<String>)>,
    tokens: Vec<String>,
}

impl Step {
    pub fn read(body: &[u8]) -> Option<Self> {
        let request: Request = serde_json::from_slice(body)
            .ok()
            .filter(|it: &Request| it.stream)?;
        let said_by = |roles: [Option<&'static str>; 2]| {
            let messages = request
                .messages
                .iter()
                .filter(move |message| roles.contains(&message.role));
            messages.filter_map(|message| Some(message.content?.get()))
        };
        let (_, question) = said_by([Some("user"); 2]).find_map(|text| text.split_once("Walk "))?;
        let (start, steps) = (
            number_after("from ", question)?,
            number_after(" in ", question)?,
        );
        let results = || said_by([Some("tool"), None]);
        let value = results()
            .next_back()
            .map_or(Some(start), |last| number_after("value=", last))?;
        if results().count() as u64 >= steps {
            let answer = format!(
                "I took each step with the tool, and the walk from {start} ends at {value}."
            );
            return Some(Self {
                start,
                tool: None,
                tokens: answer.split_inclusive(' ').map(str::to_owned).collect(),
            });
        }
        // Some clients put the server's name before the tool's, or in a namespace around it.
        let (before, _) = request.tools.get().split_once("step\"")?;
        let namespace = before
            .rsplit_once(r#""type":"namespace","name":""#)
            .and_then(|(_, rest)| rest.split('"').next());
        Some(Self {
            start,
            tool: Some((
                format!("{}step", before.rsplit('"').next()?),
                namespace.map(str::to_owned),
            )),
            tokens: ["{\"", "value", "\":", &value.to_string(), "}"]
                .map(str::to_owned)
                .into(),
        })
    }

    pub fn as_chunks(&self, serial: u64, read: u64) -> Vec<String> {
        let mut deltas = vec![r#"{"role":"assistant","content":""}"#.to_owned()];
        deltas.extend(self.tool.iter().map(|(name, _)| {
            format!(r#"{{"tool_calls":[{{"index":0,"id":"call_{serial}","type":"function","function":{{"name":"{name}","arguments":""}}}}]}}"#)
        }));
        deltas.extend(self.tokens.iter().map(|token| match self.tool {
            Some(_) => {
                format!(r#"{{"tool_calls":[{{"index":0,"function":{{"arguments":{token:?}}}}}]}}"#)
            }
            None => format!(r#"{{"content":{token:?}}}"#),
        }));
        let chunk = |delta: &str, finish_reason: &str| {
            let choice =
                format!(r#"{{"index":0,"delta":{delta},"finish_reason":{finish_reason}}}"#);
            format!(
                "{CHUNK_START}\"choices\":[{choice}],\"obfuscation\":\"{}\"}}\n\n",
                obfuscation()
            )
        };
        let written = deltas.len() as u64;
        let usage = json!({ "prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written });
        let ending = [
            chunk(
                "{}",
                if self.tool.is_some() {
                    r#""tool_calls""#
                } else {
                    r#""stop""#
                },
            ),
            format!("{CHUNK_START}\"choices\":[],\"usage\":{usage}}}\n\n"),
            "data: [DONE]\n\n".to_owned(),
        ];
        deltas
            .iter()
            .map(|delta| chunk(delta, "null"))
            .chain(ending)
            .collect()
    }

    pub fn as_response(&self, serial: u64, read: u64) -> Vec<String> {
        let id = format!("item_{serial}");
        let item = |text: &str| match &self.tool {
            Some((name, namespace)) => {
                json!({ "type": "function_call", "id": id, "call_id": format!("call_{serial}"), "name": name, "namespace": namespace, "arguments": text })
            }
            None => {
                json!({ "type": "message", "id": id, "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
            }
        };
        let kind = if self.tool.is_some() {
            "function_call_arguments"
        } else {
            "output_text"
        };
        let delta = |token| json!({ "type": format!("response.{kind}.delta"), "item_id": id, "output_index": 0, "content_index": 0, "delta": token, "obfuscation": obfuscation() });
        let (whole, written) = (item(&self.tokens.concat()), self.tokens.len() as u64);
        let usage = json!({ "input_tokens": read, "output_tokens": written, "total_tokens": read + written });
        let response = json!({ "id": format!("resp_{serial}"), "status": "completed", "output": [whole], "usage": usage });
        let start = [
            json!({ "type": "response.created", "response": { "id": response["id"] } }),
            json!({ "type": "response.output_item.added", "output_index": 0, "item": item("") }),
        ];
        let end = [
            json!({ "type": "response.output_item.done", "output_index": 0, "item": whole }),
            json!({ "type": "response.completed", "response": response }),
        ];
        let events = start
            .into_iter()
            .chain(self.tokens.iter().map(delta))
            .chain(end);
        events
            .map(|event| {
                format!(
                    "event: {}\ndata: {event}\n\n",
                    event["type"].as_str().unwrap_or_default()
                )
            })
            .collect()
    }
}

/// OpenAI pads each event, so that its size does not tell its text.
fn obfuscation() -> String {
    std::iter::repeat_with(fastrand::alphanumeric)
        .take(fastrand::usize(..16))
        .collect()
}

fn number_after(label: &str, text: &str) -> Option<u64> {
    let (_, rest) = text.split_once(label)?;
    rest.split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}
