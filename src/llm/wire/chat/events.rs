//! Reads the chunks of chat completions, however loosely a provider frames them.

use serde_json::{Value, json};

use crate::data::error::Result;
use crate::llm::failure;
use crate::llm::reply::{Assembly, Few, Fragment, Raw, Reader, fields, unreadable};

fields!(Chunk<'a> { choices: Option<Few<Choice<'a>>>, usage, x_groq, error, object, system_fingerprint, service_tier });
fields!(Choice<'a> { index, delta: Option<Delta<'a>>, message: Option<Box<Delta<'a>>>, finish_reason, usage, error, logprobs });
fields!(Logprobs<'a> { content });
fields!(Delta<'a> {
    content, refusal, reasoning_content, reasoning, reasoning_details, extra_content,
    tool_calls: Option<Few<CallDelta<'a>>>, function_call: Option<Function<'a>>,
});
fields!(CallDelta<'a> { index, id, function: Option<Function<'a>>, extra_content });
fields!(Function<'a> { name, arguments });
fields!(Part<'a> { text, thinking, signature });

#[derive(Default)]
pub struct Events {
    is_document: bool,
}

impl Reader for Events {
    fn event(&mut self, data: &str, into: &mut Assembly) -> Result<()> {
        let unreadable = unreadable(data);
        let chunk: Chunk = serde_json::from_str(data).map_err(unreadable)?;
        let mut choices = chunk.choices.iter().flat_map(|choices| &choices.0);
        let choice = choices.find(|choice| choice.index.number().unwrap_or(0.0) == 0.0);
        for usage in [
            choice.map_or(Raw::default(), |it| it.usage),
            chunk.usage,
            chunk.x_groq,
        ] {
            into.counts.add(usage);
        }
        into.counts.add_tier(chunk.service_tier);
        into.is_ollama |= chunk.system_fingerprint.json() == Some("\"fp_ollama\"");
        if chunk.error.says_something() || chunk.object.json() == Some("\"error\"") {
            return Err(failure::in_reply(data));
        }
        let Some(choice) = choice else {
            return Ok(());
        };
        if choice.error.says_something() {
            return Err(failure::in_reply(choice.error.json().unwrap_or(data)));
        }
        match (&choice.delta, &choice.message) {
            (Some(delta), _) if !self.is_document || choice.message.is_none() => {
                add_delta(delta, false, into)
            }
            (_, Some(message)) if into.is_empty() => add_delta(message, true, into),
            _ => Ok(()),
        }
        .map_err(unreadable)?;
        if choice.logprobs.says_something() {
            into.add_tokens(choice.logprobs.fields::<Logprobs>().content.parse());
        }
        into.stop(&choice.finish_reason.text().map_err(unreadable)?);
        Ok(())
    }

    fn document(&mut self, body: &str, into: &mut Assembly) -> Result<()> {
        let chunk = serde_json::from_str::<Chunk>(body).ok();
        if chunk.is_none_or(|chunk| chunk.choices.is_none_or(|choices| choices.0.is_empty())) {
            return Err(failure::in_reply(body));
        }
        self.is_document = true;
        into.end();
        self.event(body, into)
    }

    fn ends_with_done(&self) -> bool {
        true
    }
}

fn add_delta(delta: &Delta, is_whole: bool, into: &mut Assembly) -> serde_json::Result<()> {
    // Some send the same text under both names.
    let reasoning = [
        ("reasoning_content", delta.reasoning_content),
        ("reasoning", delta.reasoning),
    ];
    if let Some((field, text)) = reasoning
        .into_iter()
        .find(|(_, text)| text.says_something())
    {
        into.echo.reasoning_field = Some(field);
        into.add_reasoning(&texts(text)?);
    }
    if delta.content.starts_with('[') {
        for part in delta.content.items()? {
            add_part(&part.fields(), into)?;
        }
    } else {
        into.add_text(&texts(delta.content)?);
    }
    into.add_refusal(&texts(delta.refusal)?);
    for piece in delta.reasoning_details.items()? {
        if let Value::Object(piece) = into.keep(piece)? {
            into.echo.add_detail(piece);
        }
    }
    if delta.extra_content.says_something() {
        into.echo.extra_content = Some(into.keep(delta.extra_content)?);
    }
    let calls = delta.tool_calls.as_ref().map_or(&[][..], |calls| &calls.0);
    for call in calls {
        add_call(call, call.function.as_ref(), is_whole, into)?;
    }
    // What `tool_calls` replaced.
    if calls.is_empty() && delta.function_call.is_some() {
        add_call(
            &CallDelta::default(),
            delta.function_call.as_ref(),
            is_whole,
            into,
        )?;
    }
    Ok(())
}

fn add_call(
    call: &CallDelta,
    function: Option<&Function>,
    is_whole: bool,
    into: &mut Assembly,
) -> serde_json::Result<()> {
    let (name, arguments) = function
        .map(|it| (it.name, it.arguments))
        .unwrap_or_default();
    let fragment = Fragment {
        index: call.index.number().map(|index| index as u64),
        id: &call.id.text()?,
        name: &name.text()?,
        arguments: &arguments.text()?,
        extra: call.extra_content.json(),
    };
    match is_whole {
        true => into.add_call(&fragment),
        false => into.add_fragment(&fragment),
    }
    Ok(())
}

/// Adds an item of a `content` that is a list, as Mistral's is. A signature ends a thought.
fn add_part(part: &Part, into: &mut Assembly) -> serde_json::Result<()> {
    into.add_text(&texts(part.text)?);
    let (thought, signature) = (texts(part.thinking)?, texts(part.signature)?);
    if thought.is_empty() && signature.is_empty() {
        return Ok(());
    }
    into.add_reasoning(&thought);
    into.hold(signature.len());
    if into
        .echo
        .thinking
        .last()
        .is_none_or(|last| last.get("signature").is_some())
    {
        into.count_part();
        let opened = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "" }] });
        into.echo.thinking.push(opened);
    }
    if let Some(last) = into.echo.thinking.last_mut() {
        if let Value::String(text) = &mut last["thinking"][0]["text"] {
            text.push_str(&thought);
        }
        if !signature.is_empty() {
            last["signature"] = signature.into();
        }
    }
    Ok(())
}

/// The text of a field that is text, or a list of parts.
fn texts(field: Raw<'_>) -> serde_json::Result<std::borrow::Cow<'_, str>> {
    if field.starts_with('[') {
        let parts = field
            .items()?
            .into_iter()
            .map(|part| part.fields::<Part>().text);
        let parts = parts.filter(|text| text.starts_with('"')).map(Raw::text);
        return Ok(parts.collect::<serde_json::Result<String>>()?.into());
    }
    match field.says_something() && !field.starts_with('{') {
        true => field.text(),
        false => Ok("".into()),
    }
}
