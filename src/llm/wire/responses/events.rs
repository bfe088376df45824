//! Reads the events of Responses. Text is shown as it comes, and all else is taken from whole items.

use serde::Deserialize;
use serde_json::{Value, json};

use super::COMMENTARY;
use crate::config::models::Wire;
use crate::data::error::{Error, Kind, Result};
use crate::llm::reply::{Assembly, Fragment, Raw, Reader, fields, unreadable};
use crate::llm::{echo, failure};

fields!(Event<'a> { r#type, delta, item, response, error });
fields!(Response<'a> { status, output, usage, error, incomplete_details, service_tier });
fields!(Details<'a> { r#type, reason, phase });

#[derive(Default)]
pub struct Events {
    items: Vec<Value>,
    calls_begun: usize,
    has_refused: bool,
    /// The item that is being streamed is commentary.
    is_commenting: bool,
}

impl Reader for Events {
    fn event(&mut self, data: &str, into: &mut Assembly) -> Result<()> {
        let unreadable = unreadable(data);
        let event: Event = serde_json::from_str(data).map_err(unreadable)?;
        let kind = event.r#type.text().map_err(unreadable)?;
        let delta = || event.delta.text().map_err(unreadable);
        match kind.trim_start_matches("response.") {
            "output_text.delta" if self.is_commenting => {}
            "output_text.delta" => into.add_text(&delta()?),
            "reasoning_text.delta" | "reasoning_summary_text.delta" => {
                into.add_reasoning(&delta()?)
            }
            "reasoning_summary_part.added" if into.has_reasoning() => into.add_reasoning("\n\n"),
            "refusal.delta" => {
                self.has_refused = true;
                into.add_refusal(&delta()?);
            }
            "output_item.added" => {
                let item: Details = event.item.fields();
                self.is_commenting = item.phase.json() == Some("\"commentary\"");
                self.calls_begun += usize::from(item.r#type.json() == Some("\"function_call\""));
            }
            "output_item.done" => {
                into.count_part();
                self.items.push(into.keep(event.item).map_err(unreadable)?);
            }
            ending @ ("completed" | "done" | "incomplete" | "failed") => {
                self.finish(event.response.fields(), ending, data, into)?;
            }
            _ if kind == "error" || event.error.says_something() => {
                return Err(failure::in_reply(data));
            }
            _ => {}
        }
        Ok(())
    }

    fn document(&mut self, body: &str, into: &mut Assembly) -> Result<()> {
        match serde_json::from_str::<Response>(body) {
            Ok(response) if response.output.starts_with('[') => {
                self.finish(response, "completed", body, into)
            }
            _ => Err(failure::in_reply(body)),
        }
    }
}

impl Events {
    /// `ending` stands in for a status that is left out.
    fn finish(
        &mut self,
        response: Response,
        ending: &str,
        data: &str,
        into: &mut Assembly,
    ) -> Result<()> {
        let unreadable = unreadable(data);
        into.counts.add(response.usage);
        into.counts.add_tier(response.service_tier);
        if response.error.says_something() {
            return Err(failure::in_reply(response.error.json().unwrap_or(data)));
        }
        // Some servers stream no items, and others list none at the end.
        let listed = response.output.items().map_err(unreadable)?;
        if listed.len() > self.items.len() {
            let keep = |item: Raw| into.keep(item).map_err(unreadable);
            self.items = listed.into_iter().map(keep).collect::<Result<_>>()?;
        }
        let status = response.status.text().map_err(unreadable)?;
        let why = response.incomplete_details.fields::<Details>().reason;
        let why = why.text().map_err(unreadable)?;
        let calls = self.add_items(into);
        match if status.is_empty() { ending } else { &status } {
            "completed" | "done" if calls < self.calls_begun => {
                let message = "the model's reply ended with a call that was never finished";
                return Err(Error::new(Kind::Connection, message).mark_transient());
            }
            "completed" | "done" => into.stop("stop"),
            "incomplete" if why.contains("filter") => into.stop(&why),
            "incomplete" => into.stop("length"),
            other => {
                let message = format!("the provider gave no reply: its status is `{other}`");
                let mut error = Error::new(Kind::Model, message);
                error.transient = matches!(other, "failed" | "cancelled");
                return Err(error);
            }
        }
        into.end();
        Ok(())
    }

    /// Adds what the deltas did not have, and notes the order of the items. Gives how many are calls.
    fn add_items(&mut self, into: &mut Assembly) -> usize {
        let (mut text, mut thoughts, mut layout) = (String::new(), Vec::new(), Vec::new());
        let (mut calls, mut needs_ids, mut has_lost_one) = (0, false, false);
        // Commentary says what the model is about to do. It is the text of a reply that only calls.
        let is_comment = |item: &Value| item["phase"] == "commentary";
        let has_answer = |item: &Value| item["type"] == "message" && !is_comment(item);
        let only_calls = self
            .items
            .iter()
            .any(|item| item["type"] == "function_call")
            && !self.items.iter().any(has_answer);
        for item in &self.items {
            let field = |key: &str| item[key].as_str().unwrap_or_default();
            let mut place = match field("type") {
                "message" if is_comment(item) && !only_calls => {
                    json!({ COMMENTARY: String::from_iter(texts(&item["content"], "text")) })
                }
                "message" => {
                    let start = text.len();
                    text.extend(texts(&item["content"], "text"));
                    for part in item["content"].as_array().into_iter().flatten() {
                        if let Some(tokens) = part.get("logprobs") {
                            into.add_tokens(Vec::deserialize(tokens));
                        }
                    }
                    if !self.has_refused {
                        texts(&item["content"], "refusal").for_each(|why| into.add_refusal(why));
                    }
                    echo::text_place(text.len() - start)
                }
                "function_call" => {
                    calls += 1;
                    let given = &item["arguments"];
                    let arguments = given
                        .as_str()
                        .map_or_else(|| given.to_string(), str::to_owned);
                    into.add_call(&Fragment {
                        id: field("call_id"),
                        name: field("name"),
                        arguments: &arguments,
                        ..Fragment::default()
                    });
                    if field("status") == "incomplete" {
                        into.cut_last_call();
                    }
                    echo::call_place()
                }
                kind => {
                    thoughts.extend(
                        texts(&item["summary"], "text").chain(texts(&item["content"], "text")),
                    );
                    // With nothing stored, the server cannot look up reasoning that it did not send.
                    let is_empty =
                        field("encrypted_content").is_empty() && item["content"][0].is_null();
                    if kind == "reasoning" && is_empty {
                        has_lost_one = true;
                    } else {
                        needs_ids = true;
                        layout.push(item.clone());
                    }
                    continue;
                }
            };
            for key in ["id", "phase"]
                .into_iter()
                .filter(|key| item[key].is_string())
            {
                place[key] = item[key].clone();
            }
            layout.push(place);
        }
        if self.items.iter().any(is_comment) && !text.starts_with(into.text()) {
            into.clear_text();
        }
        if let Some(rest) = text.strip_prefix(into.text()) {
            into.add_text(rest);
        }
        if !into.has_reasoning() {
            into.add_reasoning(&thoughts.join("\n\n"));
        }
        into.echo.layout = to_send_back(layout, needs_ids && !has_lost_one);
        calls
    }
}

/// An item with an id is refused without the reasoning that led to it, and so is reasoning that led
/// to nothing.
fn to_send_back(mut layout: Vec<Value>, with_ids: bool) -> Option<(&'static str, Vec<Value>)> {
    while layout.pop_if(|last| last["type"] == "reasoning").is_some() {}
    if !with_ids {
        layout.retain(|place| place.get("type").is_none());
        for place in layout.iter_mut().filter_map(Value::as_object_mut) {
            place.shift_remove("id");
        }
    }
    let says_more = |place: &Value| place.get("type").is_some() || place.get("phase").is_some();
    layout
        .iter()
        .any(says_more)
        .then_some((Wire::Responses.name(), layout))
}

fn texts<'a>(parts: &'a Value, key: &'a str) -> impl Iterator<Item = &'a str> {
    let parts = parts.as_array().into_iter().flatten();
    parts.filter_map(move |part| part[key].as_str())
}
