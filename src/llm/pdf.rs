//! An endpoint that cannot read a PDF gets its text.

use std::sync::atomic::Ordering;

use super::model::Model;
use crate::config::models::Wire;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Attachment;
use crate::data::request::ChatRequest;

/// A refusal that has one of these words may be about the PDF.
#[rustfmt::skip]
const SIGNS: [&str; 7] = [
    "file", "pdf", "document", "content type", "content part", "part type", "invalid message content",
];

pub fn is_in(request: &ChatRequest) -> bool {
    let mut attachments = request.messages.iter().flat_map(|it| &it.attachments);
    attachments.any(|attachment| matches!(attachment, Attachment::Pdf { .. }))
}

/// Stands for a refusal, from a server that has taken a request and would drop its PDF without a word.
pub fn dropped() -> Error {
    let mut error = Error::new(Kind::Model, "this endpoint reads no PDF");
    error.status = Some(415);
    error
}

pub fn is_refused(request: &ChatRequest, error: &Error) -> bool {
    let said = error.message.to_lowercase();
    error.kind == Kind::Model
        && matches!(error.status, Some(400 | 404 | 415 | 422 | 500))
        && SIGNS.iter().any(|sign| said.contains(sign))
        // A PDF that is damaged or too large says nothing of the next one.
        && !["corrupt", "not valid", "too large", "exceed", "password"].iter().any(|it| said.contains(it))
        && is_in(request)
}

pub async fn as_text(request: &ChatRequest) -> Result<ChatRequest> {
    let mut request = request.clone();
    for attachment in request
        .messages
        .iter_mut()
        .flat_map(|it| &mut it.attachments)
    {
        if let Attachment::Pdf { name, data } = attachment {
            let text = crate::documents::pdf_text(name, data)
                .await
                .map_err(|mut error| {
                    error.message = format!("this model reads no PDF, and {}", error.message);
                    error.with_hint("attach its pages as images, or name a model that reads PDFs")
                })?;
            let name = std::mem::take(name);
            *attachment = Attachment::Text { name, text };
        }
    }
    Ok(request)
}

impl Model {
    /// `request` with text in place of each PDF, if it has one and this model is known to read none.
    pub async fn without_pdfs(&self, request: &ChatRequest) -> Result<Option<Box<ChatRequest>>> {
        let reads_none = !self.is_remote()
            || matches!(
                (self.served_by, self.wire),
                (Some("ollama"), _) | (Some("anthropic"), Wire::Chat)
            )
            || self.refuses_pdfs.load(Ordering::Relaxed);
        Ok(match reads_none && is_in(request) {
            true => Some(Box::pin(as_text(request)).await?.into()),
            false => None,
        })
    }
}
