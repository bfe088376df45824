//! A batch's results, read a line at a time as they come.

use std::time::Duration;

use bytes::BytesMut;
use tokio_util::codec::{Decoder, LinesCodec};

use crate::data::error::{Context, Kind, Result};
use crate::llm::deferred::Answer;
use crate::llm::response;

/// Well above the limit on a reply, which then fails its own row and no other.
const MAX_LINE: usize = 256 << 20;

/// Gives a line's `custom_id` and its answer.
type Read = fn(&str) -> serde_json::Result<(String, Answer)>;

pub struct Results {
    /// `None` once the body has ended.
    body: Option<response::Answer>,
    patience: Duration,
    unread: BytesMut,
    lines: LinesCodec,
    read: Read,
}

impl Results {
    pub(super) fn new(body: response::Answer, patience: Duration, read: Read) -> Self {
        Self {
            body: Some(body),
            patience,
            unread: BytesMut::new(),
            lines: LinesCodec::new_with_max_length(MAX_LINE),
            read,
        }
    }

    pub async fn next(&mut self) -> Result<Option<(String, Answer)>> {
        let unreadable = || "the batch's results cannot be read".to_owned();
        loop {
            let line = match self.body {
                Some(_) => self.lines.decode(&mut self.unread),
                None => self.lines.decode_eof(&mut self.unread),
            };
            match (line.context(Kind::Model, unreadable)?, &mut self.body) {
                (Some(line), _) if line.trim().is_empty() => {}
                (Some(line), _) => {
                    return (self.read)(&line)
                        .map(Some)
                        .context(Kind::Model, unreadable);
                }
                (None, None) => return Ok(None),
                (None, Some(body)) => match response::next(body, self.patience).await? {
                    Some(bytes) => self.unread.extend_from_slice(&bytes),
                    None => self.body = None,
                },
            }
        }
    }
}
