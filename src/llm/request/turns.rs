//! The history, rearranged into the messages that an endpoint takes.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Write;

use super::{Plan, Quirk};
use crate::config::models::Wire;
use crate::data::digest::Digest;
use crate::data::message::{Attachment, Message, Role, ToolCall};
use crate::data::request::ChatRequest;
use crate::llm::dialect::{Offer, PLACEHOLDER, Prompted, syntax};
use crate::llm::echo::Origin;
use crate::llm::{names, schema};

/// The longest call id that Responses takes.
const LONGEST_ID: usize = 64;

pub struct Turn<'a> {
    pub role: Role,
    pub text: Cow<'a, str>,
    pub media: Vec<Media<'a>>,
    /// The message whose calls and echo go on the wire as fields.
    pub source: Option<&'a Message>,
    /// As they go on the wire: one for each of its calls, or the one that it answers.
    pub ids: Vec<Cow<'a, str>>,
}

/// An image or a PDF.
#[derive(Clone, Copy)]
pub struct Media<'a> {
    name: &'a str,
    pub mime_type: &'a str,
    /// Base64.
    pub data: &'a str,
}

impl<'a> Media<'a> {
    const PDF: &'static str = "application/pdf";

    pub fn is_pdf(self) -> bool {
        self.mime_type == Self::PDF
    }

    pub fn data_url(self) -> String {
        format!("data:{};base64,{}", self.mime_type, self.data)
    }

    /// OpenAI goes by the name's ending.
    pub fn file_name(self) -> Cow<'a, str> {
        match self.name.rsplit(['/', '\\']).next().unwrap_or_default() {
            "" => "document.pdf".into(),
            name if name.ends_with(".pdf") => name.into(),
            name => format!("{name}.pdf").into(),
        }
    }
}

impl<'a> Turn<'a> {
    fn new(role: Role, text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            role,
            text: text.into(),
            media: Vec::new(),
            source: None,
            ids: Vec::new(),
        }
    }

    pub fn calls(&self) -> &'a [ToolCall] {
        let said = self.source.filter(|_| self.role == Role::Assistant);
        said.map_or(&[], |said| &said.tool_calls)
    }

    fn join(&mut self, mut next: Self) {
        self.append(&next.text);
        self.media.append(&mut next.media);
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
    // Where only a user message can hold images, they wait: nothing may come between tool messages.
    let mut waiting = Vec::new();
    let mut follows_a_gap = false;
    for (index, message) in request.messages.iter().enumerate() {
        let mut turn = Turn::new(message.role, &*message.content);
        let next = request.messages.get(index + 1);
        // Endpoints refuse an empty assistant message, and some a user's straight after a result.
        if message.role == Role::Assistant && message.is_blank() {
            match turns.last() {
                Some(last) if last.role == Role::Tool && next.is_some() => {
                    turns.push(Turn::new(Role::Assistant, "(no answer)"));
                }
                _ => follows_a_gap = true,
            }
            continue;
        }
        attach(plan, message, &mut turn, &mut waiting);
        let may_join = std::mem::take(&mut follows_a_gap) && turn.role == Role::User;
        match (turns.last_mut(), plan.syntax.prompted()) {
            (Some(last), _) if may_join && last.role == Role::User => last.join(turn),
            (_, Some(dialect)) => push_as_text(plan, dialect, index, turn, &mut turns),
            (_, None) => turns.push(Turn {
                source: Some(message),
                ..turn
            }),
        }
        if !waiting.is_empty() && next.is_none_or(|next| next.role != Role::Tool) {
            user_turn(&mut turns, "The images mentioned above:")
                .media
                .append(&mut waiting);
        }
    }
    instruct(plan, &mut turns);
    if plan.has(Quirk::NoSystemRole) {
        turns = without_system_role(turns);
    }
    pair_ids(plan, &mut turns);
    turns
}

/// The messages as the model gets them, but for what only some endpoints need changed.
pub fn worded(request: &ChatRequest) -> Vec<Message> {
    let plan = Plan {
        request,
        offer: Offer::of(request),
        syntax: syntax(request.dialect.unwrap_or_default()),
        wire: Wire::Responses,
        origin: Origin {
            endpoint: "",
            model: "",
        },
        model: None,
        longest_reply: None,
        extra: &request.extra,
        quirks: Default::default(),
        refused: &[],
        may_go_on: false,
    };
    let attachment = |media: &Media| {
        let (name, mime_type, data) =
            (media.name.into(), media.mime_type.into(), media.data.into());
        match media.is_pdf() {
            true => Attachment::Pdf { name, data },
            false => Attachment::Image {
                name,
                mime_type,
                data,
            },
        }
    };
    let message = |turn: Turn| Message {
        attachments: turn.media.iter().map(attachment).collect(),
        tool_calls: turn.calls().to_vec(),
        name: turn.source.and_then(|source| source.name.clone()),
        is_error: turn.source.is_some_and(|source| source.is_error),
        ..Message::new(turn.role, turn.text)
    };
    turns(&plan).into_iter().map(message).collect()
}

/// The last turn if it is a user's, and otherwise a new one that says `text`.
fn user_turn<'t, 'a>(turns: &'t mut Vec<Turn<'a>>, text: &'a str) -> &'t mut Turn<'a> {
    if turns.last().is_none_or(|last| last.role != Role::User) {
        turns.push(Turn::new(Role::User, text));
    }
    turns.last_mut().expect("there is one by now")
}

fn attach<'a>(
    plan: &Plan,
    message: &'a Message,
    turn: &mut Turn<'a>,
    waiting: &mut Vec<Media<'a>>,
) {
    let is_native_result = plan.wire != Wire::Chat && plan.syntax.prompted().is_none();
    for attachment in &message.attachments {
        let (name, mime_type, data, what) = match attachment {
            Attachment::Text { name, text } => {
                turn.append(&format!("<attachment name={name:?}>\n"));
                let _ = write!(turn.text.to_mut(), "{text}\n</attachment>");
                continue;
            }
            Attachment::Image {
                name,
                mime_type,
                data,
            } => (name, &**mime_type, data, "an image"),
            Attachment::Pdf { name, data } => (name, Media::PDF, data, "a file"),
        };
        let media = Media {
            name,
            mime_type,
            data,
        };
        let is_refused = || {
            let is_this_one = || plan.refused.contains(&Digest::of(data.as_bytes()));
            plan.has(Quirk::NoToolImages) || !plan.refused.is_empty() && is_this_one()
        };
        if message.role == Role::User {
            turn.media.push(media);
        } else if !media.is_pdf() && is_refused() {
            turn.append(&format!(
                "[{what} ({mime_type}), which cannot be shown to you]"
            ));
        } else if message.role == Role::Tool && is_native_result {
            turn.media.push(media);
        } else {
            turn.append(&format!("[{what} ({mime_type}), shown below]"));
            waiting.push(media);
        }
    }
}

/// Gives each call an id that the endpoint takes, and its result the same. An id depends only on
/// what comes before it, so the start of a conversation stays the same from step to step.
fn pair_ids<'a>(plan: &Plan, turns: &mut [Turn<'a>]) {
    let is_strict = plan.has(Quirk::ShortIds) || plan.wire != Wire::Chat;
    let fits = |id: &str| match plan.has(Quirk::ShortIds) {
        true => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        false => {
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
            (1..=LONGEST_ID).contains(&id.len()) && id.bytes().all(is_allowed)
        }
    };
    let (mut taken, mut count) = (HashSet::new(), 0_u64);
    let mut unanswered: Vec<(&str, Cow<str>)> = Vec::new();
    for turn in turns {
        if !turn.calls().is_empty() {
            unanswered.clear();
        }
        for ToolCall { id, .. } in turn.calls() {
            count += 1;
            let on_wire = match !is_strict || fits(id) && taken.insert(id) {
                true => Cow::from(id),
                false => {
                    names::short_id(Digest::of(id.as_bytes()).and(&count.to_le_bytes())).into()
                }
            };
            unanswered.push((id, on_wire.clone()));
            turn.ids.push(on_wire);
        }
        if let Some(result) = turn.source.filter(|_| turn.role == Role::Tool) {
            let id = result.tool_call_id.as_deref();
            let call = unanswered
                .iter()
                .position(|(own, _)| *own == id.unwrap_or_default());
            let on_wire = call.map(|call| unanswered.remove(call).1);
            turn.ids.extend(on_wire.or(id.map(Cow::from)));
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
            last.join(turn);
        }
        _ => turns.push(turn),
    }
}

/// Puts what the wire has no field for into the prompt.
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
    let in_prompt = plan.answer_schema().is_none() || plan.has(Quirk::SchemaInPrompt);
    let schema = plan.request.schema.as_ref().filter(|_| in_prompt);
    let schema = schema.map(|schema| schema::instructions(schema, !offer.tools.is_empty()));
    for paragraph in tools.into_iter().chain(schema) {
        match turns.first_mut().filter(|first| first.role == Role::System) {
            Some(system) => system.append(&paragraph),
            None => turns.insert(0, Turn::new(Role::System, paragraph)),
        }
    }
    // At the end, where it leaves the cached start of the conversation as it is.
    if plan.asks_for_a_call() {
        let wanted = match offer.tools {
            [only] => format!("the tool `{}`", names::on_wire(&only.name)),
            _ => "one of the tools".to_owned(),
        };
        user_turn(turns, "").append(&format!("You must call {wanted} in this reply."));
    }
}

fn without_system_role(turns: Vec<Turn>) -> Vec<Turn> {
    let mut merged: Vec<Turn> = Vec::with_capacity(turns.len());
    for mut turn in turns {
        if turn.role == Role::System {
            turn.role = Role::User;
        }
        match merged.last_mut() {
            Some(last) if last.role == Role::User && turn.role == Role::User => last.join(turn),
            _ => merged.push(turn),
        }
    }
    merged
}
