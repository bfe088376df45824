//! A stream says most of each event again in the next. What has been read once is not read again.

use super::chunk::{CallDelta, Choice, Chunk, Delta, Few, Function, Raw};

const CHOICES: &str = r#","choices":"#;

/// What comes before an event's `choices`: an id, the model, a time.
#[derive(Default)]
pub struct Preamble {
    text: String,
    shortened: String,
}

impl Preamble {
    /// `event`, which starts with a brace, less the fields that the event before it had too.
    pub fn skip<'a>(&'a mut self, event: &'a str) -> &'a str {
        if let Some(rest) = event.strip_prefix(&self.text)
            && rest.starts_with(CHOICES)
        {
            self.shortened.clear();
            self.shortened.extend(["{", &rest[1..]]);
            return &self.shortened;
        }
        // A nested field may hold counts, or a `choices` of its own.
        if let Some((fields, _)) = event.split_once(CHOICES)
            && !fields[1..].contains(['{', '['])
        {
            fields.clone_into(&mut self.text);
        }
        event
    }
}

/// The text around the token, in the last event that held one token and nothing else.
#[derive(Default)]
pub struct Wrapper {
    before: String,
    after: String,
    slot: Option<Slot>,
}

#[derive(Clone, Copy)]
pub enum Slot {
    Content,
    Arguments { index: Option<u64> },
}

impl Wrapper {
    /// The token, if `event` differs in nothing else.
    pub fn open<'a>(&self, event: &'a str) -> Option<(Slot, Raw<'a>)> {
        let slot = self.slot?;
        let inside = event
            .strip_prefix(&self.before)?
            .strip_suffix(&self.after)?;
        let token: Raw = serde_json::from_str(inside).ok()?;
        token.starts_with('"').then_some((slot, token))
    }

    /// `chunk` was read from `parsed`, which is `event` but for the preamble.
    pub fn learn(&mut self, event: &str, parsed: &str, chunk: &Chunk) -> Option<()> {
        let (slot, token) = only_token(chunk)?;
        let token = token.json()?;
        let start = token.as_ptr().addr() - parsed.as_ptr().addr();
        let (before, rest) = event.split_at_checked(start + event.len() - parsed.len())?;
        let after = rest.strip_prefix(token)?;
        before.clone_into(&mut self.before);
        after.clone_into(&mut self.after);
        self.slot = Some(slot);
        Some(())
    }
}

/// The patterns name every field, so that a new one cannot be passed over.
fn only_token<'a>(chunk: &Chunk<'a>) -> Option<(Slot, Raw<'a>)> {
    let absent = |fields: &[&Raw]| fields.iter().all(|field| field.json().is_none());
    let Chunk {
        choices: Some(Few(choices)),
        usage,
        x_groq,
        error,
        object: _,
    } = chunk
    else {
        return None;
    };
    let [
        Choice {
            index,
            delta: Some(delta),
            message: None,
            finish_reason,
            usage: counts,
            error: fault,
        },
    ] = &choices[..]
    else {
        return None;
    };
    let Delta {
        content,
        refusal,
        reasoning_content,
        reasoning,
        reasoning_details,
        extra_content,
        tool_calls,
        function_call: None,
    } = delta
    else {
        return None;
    };
    if index.number().is_some_and(|index| index != 0.0)
        || !absent(&[usage, x_groq, error, finish_reason, counts, fault])
        || !absent(&[
            refusal,
            reasoning_content,
            reasoning,
            reasoning_details,
            extra_content,
        ])
    {
        return None;
    }
    match tool_calls.as_ref().map_or(&[][..], |calls| &calls.0) {
        [] => Some((Slot::Content, *content)),
        [
            CallDelta {
                index,
                id,
                function: Some(Function { name, arguments }),
                extra_content,
            },
        ] if absent(&[content, id, name, extra_content]) => {
            let index = index.number().map(|index| index as u64);
            Some((Slot::Arguments { index }, *arguments))
        }
        _ => None,
    }
}
