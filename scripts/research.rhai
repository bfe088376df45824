//! Answers a question from the files in `--set documents=FOLDER`. Sub-agents search them, each for
//! one part of the question, and a writer merges their findings with citations.

import "std/agent" as agent;

let paths = fs.list(`${vars.documents ?? "documents"}/**/*.{md,txt}`);
if paths.is_empty() { throw "no documents: name their folder, with --set documents=FOLDER"; }
let texts = paths.map(|path| fs.read(path));
// A long document is found by its start, since an embedding model takes only so much.
let starts = texts.map(|text| text.sub_string(0, 4000));

fn tool(name, description, argument, run) {
    let schema = #{ type: "object", properties: #{}, required: [argument] };
    schema.properties[argument] = #{ type: "string" };
    #{ name: name, description: description, input_schema: schema, run: run }
}

let search = tool("search", "Finds the documents that best match a query.", "query", |asked| {
    rank(asked.query, starts).map(|hit| #{ path: paths[hit.index], start: hit.text.sub_string(0, 600) })
});
let read = tool("read", "Gives the whole of a document.", "path", |asked| {
    if asked.path !in paths { throw "there is no such document"; }
    texts[paths.index_of(asked.path)]
});

let parts = #{ type: "array", items: #{ type: "string" }, minItems: 1, maxItems: 4 };
let schema = #{ type: "object", properties: #{ questions: parts }, required: ["questions"] };
let questions = llm.chat(input, #{ system: "Split this into questions to look up.", schema: schema }).data.questions;

let findings = parallel(questions, |question, index| {
    agent::run(question, #{
        name: `researcher ${index + 1}`,
        system: "Answer from the documents alone.",
        tools: [search, read],
        skills: vars.skills ?? "scripts/skills",
    }).content
});

let system = "Merge the findings into one answer. Keep each citation, as [[path]], with its claim.";
let answer = agent::run(#{ question: input, findings: findings }, #{ name: "writer", system: system }).content;
for citation in regex(`\[\[.+?\]\]`).find_all(answer) {
    if citation[2..citation.len() - 2] !in paths { throw `the answer cites ${citation}, which is no document`; }
}
answer
