//! Replaces a chat's history with a summary of it.

import "history" as history;
import "turn" as turn;

if type_of(state.messages) != "array" || state.messages.is_empty() {
    throw "there is nothing to compact: the script has no history in `state.messages`";
}
let messages = state.messages;
// This counts as a good turn, after which nothing else would tell the model of those writes.
if !mcp.failed_turn_writes().is_empty() { messages.push(turn::message("", [])); }
state.messages = history::summary(messages, ());
state.remove("tokens");
`Compacted ${messages.len()} messages into a summary.`
