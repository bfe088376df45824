//! Keeps a long chat within the model's context, by summarising its older part.

import "turn" as turn;

/// How many prompt tokens a chat may reach. Change it with `--set history_tokens=N`.
fn limit() {
    parse_int(`${vars.history_tokens ?? 100000}`)
}

/// A shorter history if `error` says that this one is too long. Otherwise it throws `error`.
fn recover(messages, error) {
    if error.kind != "context_length" { throw error; }
    let shorter = shorten(messages);
    if shorter == () { throw error; }
    shorter
}

/// The history with its older half summarised, or `()` if nothing is left to summarise.
fn shorten(messages) {
    let heading = "Summary of the conversation so far:\n";
    let question = messages.len() - 1;
    while question > 0 && messages[question].role != "user" { question -= 1; }
    let first_new = if `${messages[0].content}`.starts_with(heading) { 2 } else { 0 };
    if messages.len() - first_new < 2 { return; }

    // The cut falls before a turn, or within the last turn before a call: never before a result.
    let cut = (first_new + messages.len()) / 2;
    if cut == 1 + question && question == first_new { cut += 1; }
    while cut < question && messages[cut].role != "user" { cut += 1; }
    while cut < messages.len() && messages[cut].role == "tool" { cut += 1; }

    let shorter = [
        #{ role: "user", content: heading + summarise(transcript(messages.extract(0, cut))) },
        #{ role: "assistant", content: "Understood." },
    ];
    if cut > question { shorter.push(messages[question]); }
    shorter + messages.extract(cut)
}

fn transcript(messages) {
    let text = "";
    for message in messages {
        text += `${message.role}: ${message.content}` + "\n";
        for used in message.tool_calls ?? [] {
            text += `calls ${used.name} ${to_json(used.arguments)}` + "\n";
        }
    }
    text
}

/// Text that is itself too long for the model is summarised in halves.
fn summarise(text) {
    try {
        return turn::answer(llm.chat(text, #{ system: prompt.render("summarise.md", #{}) }));
    } catch (error) {
        if error.kind != "context_length" || text.len() < 200 { throw error; }
    }
    let half = text.len() / 2;
    summarise(text.sub_string(0, half)) + "\n" + summarise(text.sub_string(half))
}
