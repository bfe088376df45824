//! Seeded property tests of stream assembly and the dialects.

use fastrand::Rng;
use serde_json::{Value, json};

use super::invariants::{
    DIALECTS, WIRES, call_comes_back, read_in_any_chunks, read_in_any_tokens, stream, tokens,
};
use crate::config::models::Wire;
use crate::data::request::Dialect;

const ROUNDS: usize = 400;

/// Everything that means something to one of the parsers, apart by `|`.
const MARKUP: &str = "{|}|[|]|\"|'|\\|:|,|`|```|```json|```xml\n|<|>|</|\n|\r| |\t|\0|é|天气|🦀|\u{feff}|\
    \u{2028}|a|echo|data: |[DONE]|&amp;|<![CDATA[|]]>|<think>|</think>|<thinking>|</thinking>|\
    <use_mcp_tool>|</use_mcp_tool>|<tool_name>|</tool_name>|<server_name>|<arguments>|</arguments>|\
    <access_mcp_resource>|<uri>|<attempt_completion>|<result>|</result>|<tool_call>|</tool_call>|\
    <function=|<parameter=|</parameter>|</function>|[TOOL_CALLS]|{\"tool\":|\"name\":|\"echo\"|\
    \"arguments\":|{\"s\":\"|{}|{\"tool\":\"echo\",\"arguments\":{}}";

fn awkward_text(random: &mut Rng) -> String {
    let pieces: Vec<_> = MARKUP.split('|').collect();
    (0..random.usize(..12))
        .map(|_| match random.u8(..8) {
            0 => random.char(..).to_string(),
            _ => pieces[random.usize(..pieces.len())].to_owned(),
        })
        .collect()
}

#[test]
fn a_call_in_text_keeps_any_argument_and_is_not_shown() {
    let mut random = Rng::with_seed(1);
    for dialect in DIALECTS.repeat(ROUNDS) {
        call_comes_back(dialect, &awkward_text(&mut random), random.usize(1..12));
    }
}

#[test]
fn any_text_reads_the_same_in_any_tokens() {
    let mut random = Rng::with_seed(2);
    for dialect in DIALECTS.repeat(3 * ROUNDS) {
        let text = awkward_text(&mut random);
        let (reply, _) = read_in_any_tokens(dialect, &text, random.usize(1..6));
        assert!(reply.is_ok(), "{text:?}");
    }
}

#[test]
fn text_with_no_markup_is_kept_and_shown_as_it_is() {
    let mut random = Rng::with_seed(3);
    let pieces = [
        "a",
        " ",
        "\n",
        "<",
        "<b>",
        "[",
        "{",
        "}",
        "`",
        "```",
        "\"",
        "天",
        "{\"a\":1}",
    ];
    for dialect in DIALECTS.repeat(ROUNDS) {
        let words = (0..random.usize(..12)).map(|_| random.choice(pieces).unwrap());
        let text = format!("So {}", words.collect::<String>());
        let (reply, shown) = read_in_any_tokens(dialect, &text, random.usize(1..6));
        assert_eq!(
            (reply.unwrap().message.content, shown),
            (text.clone(), text)
        );
    }
}

/// One call's deltas. `framing` says which parts the provider leaves out, and which it repeats.
fn fragments(index: usize, arguments: &Value, framing: u8, size: usize) -> Vec<Value> {
    let pieces = [String::new()]
        .into_iter()
        .chain(tokens(&arguments.to_string(), size));
    let fragment = |(place, piece): (usize, String)| {
        let mut call = json!({ "function": { "arguments": piece } });
        match framing & 3 {
            0 => {}
            1 => call["index"] = 0.into(),
            _ => call["index"] = index.into(),
        }
        if place == 0 || framing & 4 != 0 {
            call["id"] = format!("id{index}").into();
        }
        if place == 0 || framing & 8 != 0 {
            call["function"]["name"] = "echo".into();
        }
        json!({ "tool_calls": [call] })
    };
    pieces.enumerate().map(fragment).collect()
}

#[test]
fn streamed_calls_survive_any_framing_and_chunking() {
    let mut random = Rng::with_seed(4);
    for _ in 0..ROUNDS {
        let wanted: Vec<_> = (0..random.usize(1..4))
            .map(|_| json!({ "s": awkward_text(&mut random) }))
            .collect();
        let (framing, size) = (random.u8(..16), random.usize(1..20));
        let mut deltas: Vec<_> = (wanted.iter().enumerate())
            .flat_map(|(index, one)| fragments(index, one, framing, size).into_iter().enumerate())
            .collect();
        // Calls that have indexes of their own may take turns.
        if framing & 3 == 3 {
            deltas.sort_by_key(|(place, _)| *place);
        }
        let line_end = random.choice(["\n", "\r\n", "\r"]).unwrap();
        let body = stream(deltas.into_iter().map(|(_, delta)| delta), line_end);
        let (reply, _) =
            read_in_any_chunks(Wire::Chat, Dialect::Native, &body, random.usize(1..100));
        let calls = reply.unwrap().message.tool_calls;
        let read: Vec<_> = calls
            .into_iter()
            .map(|call| Value::from(call.arguments))
            .collect();
        assert_eq!(read, wanted, "{}", String::from_utf8_lossy(&body));
    }
}

/// A whole reply of these words.
fn saying(wire: Wire, words: [&str; 3]) -> Vec<u8> {
    let (pieces, ending) = match wire {
        Wire::Chat => return stream(words.map(|word| json!({ "content": word })), "\n"),
        Wire::Responses => (
            words.map(|word| json!({ "type": "response.output_text.delta", "delta": word })),
            vec![json!({ "type": "response.completed", "response": { "output": [] } })],
        ),
        Wire::Messages => (
            words.map(|word| json!({ "type": "content_block_delta", "delta": { "text": word } })),
            vec![
                json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
                json!({ "type": "message_stop" }),
            ],
        ),
    };
    let events = pieces.into_iter().chain(ending);
    events
        .flat_map(|event| format!("data: {event}\n\n").into_bytes())
        .collect()
}

#[test]
fn a_stream_cut_anywhere_is_never_half_an_answer() {
    let mut random = Rng::with_seed(5);
    for wire in WIRES {
        let body = saying(wire, ["one ", "天气 ", "three"]);
        for length in 0..=body.len() {
            let size = random.usize(1..9);
            match read_in_any_chunks(wire, Dialect::Native, &body[..length], size).0 {
                Ok(reply) => assert_eq!(
                    (&*reply.message.content, length + 2 >= body.len()),
                    ("one 天气 three", true)
                ),
                Err(error) => assert!(error.transient && length < body.len() - 2, "{error}"),
            }
        }
    }
}
