//! An answer's bytes, in any chunking: a stream of events, one document, or a stream that breaks off
//! into an error. The content type is too often wrong to go by, and a strict event parser would
//! drop the errors.

use super::{Assembly, MAX_BYTES, Reader, too_large};
use crate::data::error::Result;
use crate::llm::failure;

/// Each token comes wrapped in a few hundred bytes.
const MAX_STREAM_BYTES: usize = 32 * MAX_BYTES;
const BOM: &[u8] = "\u{feff}".as_bytes();

pub struct Decoder {
    reader: Box<dyn Reader>,
    /// The start of a line whose end has not come, or all of a document so far.
    unread: Vec<u8>,
    is_document: bool,
    after_carriage_return: bool,
    data: Vec<u8>,
    is_error_event: bool,
    /// The first line that is no field. It is the error, if no event comes.
    stray: Vec<u8>,
    events: usize,
    total_bytes: usize,
}

impl Decoder {
    pub fn new(reader: Box<dyn Reader>) -> Self {
        Self {
            reader,
            unread: Vec::new(),
            is_document: false,
            after_carriage_return: false,
            data: Vec::new(),
            is_error_event: false,
            stray: Vec::new(),
            events: 0,
            total_bytes: 0,
        }
    }

    /// Gives whether `bytes` were more than a keep-alive.
    pub fn feed(&mut self, mut bytes: &[u8], into: &mut Assembly) -> Result<bool> {
        self.total_bytes += bytes.len();
        let events = self.events;
        while !self.is_document && !into.has_ended() {
            if !bytes.is_empty() && std::mem::take(&mut self.after_carriage_return) {
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) else {
                break;
            };
            self.after_carriage_return = bytes[end] == b'\r';
            if self.unread.is_empty() {
                self.line(&bytes[..end], into)?;
            } else {
                let mut line = std::mem::take(&mut self.unread);
                line.extend_from_slice(&bytes[..end]);
                self.line(&line, into)?;
            }
            bytes = &bytes[end + usize::from(!self.is_document)..];
        }
        let held = self.unread.len() + self.data.len() + bytes.len();
        if held > MAX_BYTES || self.total_bytes > MAX_STREAM_BYTES {
            return Err(too_large());
        }
        self.unread.extend_from_slice(bytes);
        Ok(self.events > events)
    }

    /// The body has ended. Its last line and event may lack their ends.
    pub fn end(mut self, into: &mut Assembly) -> Result<()> {
        self.feed(b"\n", into)?;
        if into.has_ended() {
            return Ok(());
        }
        self.dispatch(into)?;
        if self.is_document {
            let body = String::from_utf8_lossy(&self.unread);
            self.reader.document(&body, into)?;
            return into.advance();
        }
        match self.events == 0 && !self.stray.is_empty() {
            true => Err(failure::in_reply(&String::from_utf8_lossy(&self.stray))),
            false => Ok(()),
        }
    }

    fn line(&mut self, line: &[u8], into: &mut Assembly) -> Result<()> {
        let line = line.strip_prefix(BOM).unwrap_or(line).trim_ascii();
        let colon = line.iter().position(|byte| *byte == b':');
        let (field, value) = line.split_at(colon.map_or(0, |at| at + 1));
        match (line.first(), field) {
            (None, _) => return self.dispatch(into),
            (Some(b'{' | b'[' | b'<'), _) => (self.is_document, self.unread) = (true, line.into()),
            (_, b"data:") => return self.add_data(value.trim_ascii_start(), into),
            (_, b"event:") => self.is_error_event = value.trim_ascii_start() == b"error",
            (_, b"error:") => return Err(failure::in_reply(&String::from_utf8_lossy(value))),
            (_, b":" | b"id:" | b"retry:") => {}
            _ if self.stray.is_empty() => self.stray = line.into(),
            _ => {}
        }
        Ok(())
    }

    fn add_data(&mut self, value: &[u8], into: &mut Assembly) -> Result<()> {
        let is_last = value == b"[DONE]";
        // Some senders leave out the blank line between events.
        if is_last || (value.starts_with(b"{") && self.data.ends_with(b"}")) {
            self.dispatch(into)?;
        }
        if !self.data.is_empty() {
            self.data.push(b'\n');
        }
        self.data.extend_from_slice(value);
        if is_last { self.dispatch(into) } else { Ok(()) }
    }

    fn dispatch(&mut self, into: &mut Assembly) -> Result<()> {
        let is_error = std::mem::take(&mut self.is_error_event);
        if self.data.is_empty() && !is_error {
            return Ok(());
        }
        // The strict check is many times faster.
        let data = str::from_utf8(&self.data)
            .map_or_else(|_| String::from_utf8_lossy(&self.data), Into::into);
        if is_error {
            return Err(failure::in_reply(&data));
        }
        into.take(&mut *self.reader, &data)?;
        self.events += 1;
        self.data.clear();
        Ok(())
    }
}
