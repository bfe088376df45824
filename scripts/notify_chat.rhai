//! Posts a notice of `mcp-run up --notify` to a chat's incoming webhook, such as Slack's.

import "lib/chat" as chat;

let more = if input.count > 1 { ` (and ${input.count - 1} more)` } else { "" };
chat::post(`${input.job} ${input.kind}: ${input.message}${more}`, input.url);
