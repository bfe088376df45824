//! The history, rearranged into the messages that an endpoint takes.

use std::borrow::Cow;
use std::fmt::Write;

use super::{Plan, Quirk};
use crate::data::message::{Attachment, Message, Role};
use crate::llm::dialect::{PLACEHOLDER, Prompted};
use crate::llm::schema;

pub struct Turn<'a> {
    pub role: Role,
    pub text: Cow<'a, str>,
    /// Media types and base64.
    pub images: Vec<(&'a str, &'a str)>,
    /// The message whose calls, id and echo go on the wire as fields.
    pub source: Option<&'a Message>,
}

impl<'a> Turn<'a> {
    fn new(role: Role, text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            role,
            text: text.into(),
            images: Vec::new(),
            source: None,
        }
    }

    fn append(&mut self, paragraph: &str) {
        let text = self.text.to_mut();
        if !text.is_empty() {
            text.push_str("\n\n");
        }
        text.push_str(paragraph);
    }
}

pub fn turns<'a>(plan: &Plan<'a>) -> Vec<Turn<'a>> {
    let request = plan.request;
    let mut turns = Vec::with_capacity(request.messages.len() + 2);
    let system = request.system.as_deref().filter(|text| !text.is_empty());
    turns.extend(system.map(|text| Turn::new(Role::System, text)));
    // Only a user message can hold images, and nothing may come between tool messages.
    let mut waiting_images = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        let mut turn = Turn::new(message.role, &*message.content);
        attach(plan, message, &mut turn, &mut waiting_images);
        match plan.syntax.prompted() {
            Some(dialect) => push_as_text(plan, dialect, index, turn, &mut turns),
            None => turns.push(Turn {
                source: Some(message),
                ..turn
            }),
        }
        let next = request.messages.get(index + 1);
        if !waiting_images.is_empty() && next.is_none_or(|next| next.role != Role::Tool) {
            if turns.last().is_none_or(|last| last.role != Role::User) {
                turns.push(Turn::new(Role::User, "The images mentioned above:"));
            }
            if let Some(last) = turns.last_mut() {
                last.images.append(&mut waiting_images);
            }
        }
    }
    instruct(plan, &mut turns);
    if plan.quirks.has(Quirk::NoSystemRole) {
        turns = without_system_role(turns);
    }
    turns
}

fn attach<'a>(
    plan: &Plan,
    message: &'a Message,
    turn: &mut Turn<'a>,
    waiting_images: &mut Vec<(&'a str, &'a str)>,
) {
    for attachment in &message.attachments {
        match attachment {
            Attachment::Text { name, text } => {
                turn.append(&format!("<attachment name={name:?}>\n"));
                let _ = write!(turn.text.to_mut(), "{text}\n</attachment>");
            }
            Attachment::Image {
                mime_type, data, ..
            } if message.role == Role::User => {
                turn.images.push((mime_type, data));
            }
            Attachment::Image { mime_type, .. } if plan.quirks.has(Quirk::NoToolImages) => {
                turn.append(&format!(
                    "[an image ({mime_type}), which cannot be shown to you]"
                ));
            }
            Attachment::Image {
                mime_type, data, ..
            } => {
                turn.append(&format!("[an image ({mime_type}), shown below]"));
                waiting_images.push((mime_type, data));
            }
        }
    }
}

fn push_as_text<'a>(
    plan: &Plan,
    dialect: &dyn Prompted,
    index: usize,
    mut turn: Turn<'a>,
    turns: &mut Vec<Turn<'a>>,
) {
    let (earlier, message) = (
        &plan.request.messages[..index],
        &plan.request.messages[index],
    );
    for call in &message.tool_calls {
        turn.append(&dialect.call(call, &plan.request.tools));
    }
    if message.role == Role::Tool {
        let mut calls = earlier.iter().rev().flat_map(|earlier| &earlier.tool_calls);
        let name = message.name.as_deref().or_else(|| {
            let call = calls.find(|call| Some(&call.id) == message.tool_call_id.as_ref())?;
            Some(&call.name)
        });
        let result = dialect.result(name.unwrap_or_default(), message.is_error, &turn.text);
        turn = Turn::new(Role::User, result);
    }
    // Many chat templates insist that roles alternate.
    match turns.last_mut() {
        Some(last)
            if earlier.last().is_some_and(|m| m.role == Role::Tool) && turn.role == Role::User =>
        {
            last.append(&turn.text);
            last.images.append(&mut turn.images);
        }
        _ => turns.push(turn),
    }
}

/// Puts what the wire has no field for into the system prompt.
fn instruct(plan: &Plan, turns: &mut Vec<Turn>) {
    let offer = &plan.offer;
    let has_offer = !offer.tools.is_empty() || !offer.resources.is_empty();
    let dialect = plan.syntax.prompted().filter(|_| has_offer);
    let mut tools = dialect.map(|dialect| dialect.instructions(offer));
    for turn in turns.iter_mut().filter(|turn| turn.role == Role::System) {
        if turn.text.contains(PLACEHOLDER) {
            let tools = tools.take().unwrap_or_default();
            turn.text = turn.text.replace(PLACEHOLDER, &tools).into();
        }
    }
    let in_prompt = plan.response_format().is_none() || plan.quirks.has(Quirk::SchemaInPrompt);
    let schema = plan.request.schema.as_ref().filter(|_| in_prompt);
    let schema = schema.map(|schema| schema::instructions(schema, !offer.tools.is_empty()));
    for paragraph in tools.into_iter().chain(schema) {
        match turns.first_mut().filter(|first| first.role == Role::System) {
            Some(system) => system.append(&paragraph),
            None => turns.insert(0, Turn::new(Role::System, paragraph)),
        }
    }
}

fn without_system_role(turns: Vec<Turn>) -> Vec<Turn> {
    let mut merged: Vec<Turn> = Vec::with_capacity(turns.len());
    for mut turn in turns {
        if turn.role == Role::System {
            turn.role = Role::User;
        }
        match merged.last_mut() {
            Some(last) if last.role == Role::User && turn.role == Role::User => {
                last.append(&turn.text);
                last.images.append(&mut turn.images);
            }
            _ => merged.push(turn),
        }
    }
    merged
}
