//! Reads one invoice, as a PDF, a Word file, a web page, a mail or a scan. Run it over a folder, with `--explode lines`.

const INPUT_SCHEMA = #{ type: "object", required: ["name"] };

fn object(fields) { #{ type: "object", properties: fields, required: fields.keys(), additionalProperties: false } }

let line = object(#{
    description: #{ type: "string" },
    quantity: #{ type: ["number", "null"] },
    amount: #{ type: "number", description: "The line's total" },
});
let schema = object(#{
    supplier: #{ type: ["string", "null"] },
    number: #{ type: ["string", "null"], description: "The invoice's own number" },
    date: #{ type: ["string", "null"], description: "The invoice's own date, as YYYY-MM-DD" },
    currency: #{ type: ["string", "null"], description: "Its ISO 4217 code" },
    lines: #{ type: "array", items: line },
});

// The text has that of a mail's attachments too. Only pictures and scans need a model that can see.
let pictures = attachments.filter(|it| it.type == "image" || input.text == ());
if input.text == () && pictures.is_empty() { throw input.no_text; }
let message = #{ role: "user", content: input.text, attachments: pictures };
let system = "Take these facts from the invoice. Give null for one that it does not state, and no lines if it is no invoice.";
let invoice = llm.chat([message], #{ system: system, schema: schema }).data;

if invoice.date != () { invoice.date = date(invoice.date); }
invoice
