//! Reads the events of Messages. A reply is whole only at `message_stop`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::config::models::Wire;
use crate::data::error::Result;
use crate::llm::reply::{Assembly, Fragment, Raw, Reader, fields, unreadable};
use crate::llm::{echo, failure, json};

fields!(Event<'a> { r#type, index, message, content_block, delta, usage, error });
fields!(Message<'a> { content, stop_reason, stop_details, usage });
fields!(Delta<'a> { text, thinking, signature, partial_json, explanation });

#[derive(Default)]
pub struct Events {
    blocks: BTreeMap<u64, Block>,
    stop_reason: String,
}

#[derive(Default)]
struct Block {
    /// As it started, with its thinking and signature so far.
    fields: Value,
    text_bytes: usize,
    /// The JSON of its `input`, if that is streamed.
    input: String,
}

impl Reader for Events {
    fn event(&mut self, data: &str, into: &mut Assembly) -> Result<()> {
        let unreadable = unreadable(data);
        let event: Event = serde_json::from_str(data).map_err(unreadable)?;
        let index = event.index.number().unwrap_or(0.0) as u64;
        match &*event.r#type.text().map_err(unreadable)? {
            "message_start" => self.add_message(&event.message.fields(), into),
            "content_block_start" => self.start(index, event.content_block, into),
            "content_block_delta" => self.extend(index, &event.delta.fields(), into),
            "message_delta" => {
                into.counts.add_apart_from_cache(event.usage);
                self.add_message(&event.delta.fields(), into)
            }
            "message_stop" => {
                self.finish(into);
                Ok(())
            }
            kind if kind == "error" || event.error.says_something() => {
                return Err(failure::in_reply(data));
            }
            _ => Ok(()),
        }
        .map_err(unreadable)
    }

    fn document(&mut self, body: &str, into: &mut Assembly) -> Result<()> {
        let message = serde_json::from_str::<Message>(body).ok();
        let message = message.filter(|message| message.content.starts_with('['));
        let message = message.ok_or_else(|| failure::in_reply(body))?;
        self.add_message(&message, into).map_err(unreadable(body))?;
        self.finish(into);
        Ok(())
    }
}

impl Events {
    fn add_message(&mut self, message: &Message, into: &mut Assembly) -> serde_json::Result<()> {
        into.counts.add_apart_from_cache(message.usage);
        for (index, block) in (0..).zip(message.content.items()?) {
            self.start(index, block, into)?;
        }
        if message.stop_reason.says_something() {
            self.stop_reason = message.stop_reason.text()?.into();
        }
        if self.stop_reason == "refusal" {
            into.add_refusal(&message.stop_details.fields::<Delta>().explanation.text()?);
        }
        Ok(())
    }

    fn start(&mut self, index: u64, block: Raw, into: &mut Assembly) -> serde_json::Result<()> {
        if !block.starts_with('{') {
            return Ok(());
        }
        into.count_part();
        let fields = into.keep(block)?;
        let text = fields["text"].as_str().unwrap_or_default();
        into.add_text(text);
        into.add_reasoning(fields["thinking"].as_str().unwrap_or_default());
        let block = Block {
            text_bytes: text.len(),
            fields,
            input: String::new(),
        };
        // A server that gives two blocks one index must not lose the first.
        let end = self.blocks.last_key_value().map_or(0, |(last, _)| last + 1);
        if let Some(earlier) = self.blocks.insert(index, block) {
            self.blocks.insert(end, earlier);
        }
        Ok(())
    }

    fn extend(&mut self, index: u64, delta: &Delta, into: &mut Assembly) -> serde_json::Result<()> {
        let block = self.blocks.entry(index).or_insert_with(|| {
            into.count_part();
            Block {
                fields: json!({ "type": "text" }),
                ..Block::default()
            }
        });
        let (text, input) = (delta.text.text()?, delta.partial_json.text()?);
        into.add_text(&text);
        block.text_bytes += text.len();
        into.hold(input.len());
        block.input.push_str(&input);
        let (thinking, signature) = (delta.thinking.text()?, delta.signature.text()?);
        into.add_reasoning(&thinking);
        into.hold(signature.len());
        for (key, more) in [("thinking", thinking), ("signature", signature)] {
            match (!more.is_empty()).then(|| &mut block.fields[key]) {
                Some(Value::String(known)) => known.push_str(&more),
                Some(absent) => *absent = more.into(),
                None => {}
            }
        }
        Ok(())
    }

    fn finish(&mut self, into: &mut Assembly) {
        let mut layout = Vec::new();
        for mut block in std::mem::take(&mut self.blocks).into_values() {
            let field = |key: &str| block.fields[key].as_str().unwrap_or_default();
            layout.push(match field("type") {
                "text" => echo::text_place(block.text_bytes),
                "tool_use" => {
                    let whole = || block.fields["input"].to_string();
                    let streamed = Some(block.input.clone()).filter(|input| !input.is_empty());
                    into.add_call(&Fragment {
                        id: field("id"),
                        name: field("name"),
                        arguments: &streamed.unwrap_or_else(whole),
                        ..Fragment::default()
                    });
                    echo::call_place()
                }
                _ => {
                    if let Ok(input) = json::parse(&block.input) {
                        block.fields["input"] = input;
                    }
                    block.fields
                }
            });
        }
        // The server closes the brackets of a call that it cut, so its arguments look whole.
        let is_cut = matches!(
            &*self.stop_reason,
            "max_tokens" | "model_context_window_exceeded"
        );
        if is_cut && layout.last() == Some(&echo::call_place()) {
            into.cut_last_call();
        }
        if layout.iter().any(|block| block.get("type").is_some()) {
            into.echo.layout = Some((Wire::Messages.name(), layout));
        }
        into.stop(&self.stop_reason);
        into.end();
    }
}
