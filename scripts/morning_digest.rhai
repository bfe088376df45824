//! Each weekday morning, posts what has happened in a GitHub repository's issues. Start it with `mcp-run up --set repo=OWNER/NAME`.

import "lib/chat" as chat;

const TRIGGER = #{ schedule: "0 7 * * 1-5" };

let url = `${vars.api ?? "https://api.github.com"}/repos/${vars.repo ?? throw "give --set repo=OWNER/NAME"}/issues`;
let headers = #{ Authorization: `Bearer ${env("GITHUB_TOKEN") ?? throw "set GITHUB_TOKEN"}` };
// `state` comes from the last digest that was finished, so a morning that is missed loses nothing.
let since = state.since ?? `${date(now() - 86400.0)}`;
state.since = input.time;

let lines = [];
for page in 1..100 {
    let query = #{ since: since, state: "all", per_page: 100, page: page };
    let issues = http.get(url, #{ query: query, headers: headers }).data;
    lines += issues.map(|issue| `#${issue.number} (${issue.state}): ${issue.title}`);
    if issues.len() < 100 { break; }
}
if lines.is_empty() { return "nothing new"; }

let system = "These issues have changed. Sum them up in a few lines, the most urgent first, with their numbers.";
let digest = llm.chat(lines.join("\n"), #{ system: system }).content;
chat::post(digest, ());
digest
