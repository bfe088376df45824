//! Reads one letter, as a document or a scan, into a row of a spreadsheet. Run it over a folder.

const INPUT_SCHEMA = #{ type: "object", required: ["name"] };

const LETTER = #{
    type: "object",
    properties: #{
        sender: #{ type: "string" },
        address: #{ type: "string", description: "The sender's postal address, on one line" },
        date: #{ type: ["string", "null"], description: "The letter's own date, as YYYY-MM-DD" },
        amount: #{ type: ["number", "null"], description: "The sum that is asked for" },
        currency: #{ type: ["string", "null"], description: "Its ISO 4217 code" },
    },
    required: ["sender", "address", "date", "amount", "currency"],
    additionalProperties: false,
};

// The text has that of a mail's attachments too. Only pictures and scans need a model that can see.
let pictures = attachments.filter(|it| it.type == "image" || input.text == ());
if input.text == () && pictures.is_empty() { throw input.no_text; }
let message = #{ role: "user", content: input.text, attachments: pictures };
let system = "Take these facts from the letter. Give null for one that it does not state.";
let letter = llm.chat([message], #{ system: system, schema: LETTER }).data;

// A date that does not exist fails the row here, and does not get into the report.
if letter.date != () { letter.date = date(letter.date); }
letter
