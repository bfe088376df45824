// The model with no tools, asked to think step by step. Its answer is the last number that it writes.

import "../../scripts/lib/words" as words;

let reply = llm.chat(`${input}` + "\n\nThink step by step.", #{ max_tokens: 600 });
words::figures(reply.content).get(-1)
