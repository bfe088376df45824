//! A request's `messages`: turns that alternate, with their thinking and their cache marks.

use serde_json::Value;

use crate::config::models::Wire;
use crate::data::digest::Digest;
use crate::data::message::Role;
use crate::llm::echo::{self, Part};
use crate::llm::names;
use crate::llm::request::{List, Plan, Quirk, Turn};

/// A cache mark finds an earlier entry only within this many blocks before it.
const LOOK_BACK: usize = 20;

/// A digest of the system prompt, the tools and the messages so far. Thinking is signed over those,
/// and is refused once any of them has changed.
pub struct Prefix(blake3::Hasher);

impl Prefix {
    pub fn of(system: &[&str], plan: &Plan) -> Self {
        let mut prefix = Self(blake3::Hasher::new());
        let tools = plan.listed_tools().iter().map(|tool| tool.label());
        for text in system.iter().copied().chain(tools) {
            prefix.add(text.as_bytes());
        }
        for given in ["system", "tools"]
            .iter()
            .filter_map(|key| plan.extra.get(*key))
        {
            prefix.add(given.to_string().as_bytes());
        }
        prefix
    }

    fn add(&mut self, bytes: &[u8]) {
        self.0
            .update(&(bytes.len() as u64).to_le_bytes())
            .update(bytes);
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.0.finalize().as_bytes())
    }
}

pub fn write(
    plan: &Plan,
    turns: &[Turn],
    mark: Option<&Value>,
    prefix: &mut Prefix,
    list: &mut List,
) {
    let turns: Vec<&Turn> = turns
        .iter()
        .filter(|turn| turn.role != Role::System)
        .collect();
    let is_reply = |turn: &Turn| turn.role == Role::Assistant;
    let messages: Vec<_> = turns.chunk_by(|a, b| is_reply(a) == is_reply(b)).collect();
    let marked = marked_turns(plan, &turns);
    let mut written = 0;
    for message in messages {
        list.object(|out| {
            out.field(
                "role",
                if is_reply(message[0]) {
                    "assistant"
                } else {
                    "user"
                },
            );
            out.list("content", |blocks| {
                for turn in message {
                    let start = blocks.written().len();
                    match turn.role {
                        Role::Assistant => reply(plan, turn, prefix, blocks),
                        Role::Tool => result(turn, blocks),
                        _ => content(turn, blocks),
                    }
                    // Before the mark, which moves from step to step and is not signed.
                    prefix.add(&blocks.written()[start..]);
                    if let Some(mark) = mark.filter(|_| marked.contains(&Some(written))) {
                        blocks.amend_last("cache_control", mark);
                    }
                    written += 1;
                }
            });
        });
    }
}

/// The turns whose ends are cached, besides the last, which the request's own mark is for.
fn marked_turns(plan: &Plan, turns: &[&Turn]) -> [Option<usize>; 2] {
    let last = turns.len().checked_sub(1);
    let reply = turns.iter().rposition(|turn| turn.role == Role::Assistant);
    let blocks = |turn: &&Turn| 2 + turn.calls().len() + turn.media.len();
    let earlier = match reply {
        // The last request ended too far back to be found from the end of this one.
        Some(at) if turns[at..].iter().map(blocks).sum::<usize>() >= LOOK_BACK => at.checked_sub(1),
        // Rows of a batch share the examples or the document before their own question.
        _ if turns.last().is_some_and(|turn| turn.role == Role::User) => turns.len().checked_sub(2),
        _ => None,
    };
    [
        earlier,
        last.filter(|_| plan.may_go_on && plan.has(Quirk::NoRequestCacheMark)),
    ]
}

fn reply(plan: &Plan, turn: &Turn, prefix: &Prefix, blocks: &mut List) {
    let echo = turn.source.map_or(&Value::Null, |said| plan.echo(said));
    let is_current = echo["prefix"]
        .as_str()
        .is_some_and(|it| it == prefix.digest().to_string());
    let layout = if is_current {
        &echo[Wire::Messages.name()]
    } else {
        &Value::Null
    };
    for part in echo::parts(&turn.text, turn.calls(), layout) {
        match part {
            Part::Opaque(block) => blocks.value(block),
            Part::Text(text, _) if text.trim().is_empty() => {}
            Part::Text(text, _) => blocks.typed("text", |block| block.field("text", text)),
            Part::Call(index, call, _) => blocks.typed("tool_use", |block| {
                block.field("id", &turn.ids[index]);
                block.field("name", names::on_wire(&call.name));
                block.field("input", &call.arguments);
            }),
        }
    }
}

fn result(turn: &Turn, blocks: &mut List) {
    blocks.typed("tool_result", |block| {
        block.optional("tool_use_id", turn.ids.first());
        match turn.media.is_empty() && !turn.text.trim().is_empty() {
            true => block.field("content", &turn.text),
            false => block.list("content", |blocks| content(turn, blocks)),
        }
        let is_error = turn.source.is_some_and(|result| result.is_error);
        block.optional("is_error", is_error.then_some(true));
    });
}

/// Blank text is refused, and so is a turn with nothing in it.
fn content(turn: &Turn, blocks: &mut List) {
    for media in &turn.media {
        blocks.typed(if media.is_pdf() { "document" } else { "image" }, |block| {
            block.object("source", |source| {
                source.field("type", "base64");
                source.field("media_type", media.mime_type);
                source.field("data", media.data);
            });
        });
    }
    match turn.text.trim() {
        "" if !turn.media.is_empty() => {}
        "" => blocks.typed("text", |block| block.field("text", "(empty)")),
        _ => blocks.typed("text", |block| block.field("text", &turn.text)),
    }
}
