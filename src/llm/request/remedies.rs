//! Ways round a refusal, and what is remembered of those that worked.

use std::collections::HashMap;
use std::sync::Arc;

use super::quirks::SIGNS;
use super::{Plan, Quirk, Quirks};
use crate::config::models::Wire;
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind};
use crate::data::message::{Attachment, Role};
use crate::data::request::Reasoning;

#[rustfmt::skip]
const SCHEMA_SIGNS: [&str; 8] = [
    "response_format", "response format", "schema", "structured output", "json mode", "text.format",
    "output_config", "output format",
];
#[rustfmt::skip]
const IMAGE_SIGNS: [&str; 9] = [
    "image", "media_type", "mime", "only supported by certain models", "vision", "multimodal",
    "multi-modal", "must be a string", "expected a string",
];
/// What every model that sees takes.
const COMMON_IMAGES: [&str; 2] = ["image/png", "image/jpeg"];
const IMAGES_TRIED_ALONE: usize = 4;
const MAX_REFUSED: usize = 1024;

#[derive(Clone, PartialEq)]
pub enum Remedy {
    Quirk(Quirk),
    /// Puts this one schema in the prompt.
    Schema(Digest),
    /// Leaves out these images that tools gave.
    Images(Vec<Digest>),
}

/// What may get round `refusal`, likeliest first. Some may change nothing.
pub fn remedies(plan: &Plan, refusal: &Error) -> Vec<Remedy> {
    // llama.cpp refuses with 500, and OpenRouter with 404.
    let is_about_the_request = refusal.kind == Kind::Model
        && matches!(refusal.status, Some(400 | 404 | 415 | 422 | 500 | 501));
    let code = |key| refusal.data.as_ref().and_then(|data| data[key].as_str());
    let (code, param) = (code("code").unwrap_or(""), code("param").unwrap_or(""));
    let said = format!("{} {code} {param}", refusal.message).to_lowercase();
    // OpenAI refuses some models' log-probabilities with a 403.
    let is_about_the_request =
        is_about_the_request || refusal.status == Some(403) && said.contains("logprob");
    // The model reasons, but only on another wire. Turning that off would be no remedy.
    if !is_about_the_request || said.contains("v1/responses") {
        return Vec::new();
    }
    let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
    let schema = plan.answer_schema().filter(|_| says(&SCHEMA_SIGNS));
    let schema = schema.map(|schema| Remedy::Schema(Digest::of_json(schema)));
    let quirks = (SIGNS.iter())
        .filter(|(quirk, signs)| !plan.has(*quirk) && says(signs))
        .map(|(quirk, _)| Remedy::Quirk(*quirk));
    let mut remedies: Vec<_> = quirks.chain(schema).collect();
    if says(&IMAGE_SIGNS) {
        // A refusal does not say which image it means, nor whether it means all that may come. So those
        // of rare types are left out first, then the latest in turn, and only those are remembered.
        let all = tool_images(plan, |_| true);
        remedies.push(Remedy::Images(tool_images(plan, |it| {
            !COMMON_IMAGES.contains(&it)
        })));
        let alone = all.iter().rev().take(IMAGES_TRIED_ALONE);
        remedies.extend(alone.map(|image| Remedy::Images(vec![*image])));
        remedies.push(Remedy::Images(all));
        remedies.retain(|remedy| *remedy != Remedy::Images(Vec::new()));
    }
    remedies
}

fn tool_images(plan: &Plan, has_type: fn(&str) -> bool) -> Vec<Digest> {
    let messages = plan.request.messages.iter();
    (messages.filter(|message| message.role != Role::User))
        .flat_map(|message| &message.attachments)
        .filter_map(|attachment| match attachment {
            Attachment::Image {
                data, mime_type, ..
            } if has_type(mime_type) => Some(Digest::of(data.as_bytes())),
            _ => None,
        })
        .filter(|image| !plan.refused.contains(image))
        .collect()
}

/// What one model is known to refuse.
#[derive(Default)]
pub struct Learnt {
    /// A model that refuses a temperature or a forced call while it reasons may take it otherwise.
    quirks: HashMap<(Wire, Option<Reasoning>), Quirks>,
    pub refused: Arc<[Digest]>,
}

impl Learnt {
    pub fn quirks(
        &mut self,
        provider: &str,
        wire: Wire,
        reasoning: Option<Reasoning>,
    ) -> &mut Quirks {
        let known = self.quirks.entry((wire, reasoning));
        known.or_insert_with(|| Quirks::of_provider(provider, wire))
    }

    pub fn refuse(&mut self, items: &[Digest]) {
        let new = items.iter().filter(|item| !self.refused.contains(item));
        self.refused = new
            .chain(&*self.refused)
            .take(MAX_REFUSED)
            .copied()
            .collect();
    }
}
