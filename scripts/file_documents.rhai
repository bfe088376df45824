//! Moves each document that arrives in `inbox` to a folder for its kind. Start it with `mcp-run up`.

const TRIGGER = #{ files: "inbox/*" };

const DOCUMENT = #{
    type: "object",
    properties: #{
        kind: #{ type: "string", "enum": ["invoice", "contract", "letter", "other"] },
        summary: #{ type: "string", description: "Who it is from and what it is about, in one sentence" },
    },
    required: ["kind", "summary"],
    additionalProperties: false,
};

// A scan or a picture has no text, so the model gets the file itself.
let pictures = if input.text == () { attachments } else { [] };
if input.text == () && pictures.is_empty() { throw input.no_text; }
let message = #{ role: "user", content: input.text, attachments: pictures };
let document = llm.chat([message], #{ system: "Say what this document is.", schema: DOCUMENT }).data;

// Scanners use a name again, and the hash keeps such files apart.
document.path = `filed/${document.kind}/${input.sha256.sub_string(0, 8)}-${input.name}`;
fs.move(input.path, document.path);
fs.append("filed/index.jsonl", to_json(document) + "\n");
document
