//! Finds which company sent a message, and adds its number to `calls.txt`. Run it as a batch, with `--plan`.

const INPUT_SCHEMA = #{ type: "object", required: ["message"] };

const CONTACT = #{
    type: "object",
    properties: #{ company: #{ type: "string" }, phone: #{ type: "string" } },
    required: ["company", "phone"],
};

let system = "Extract the sender's company and phone number from the message.";
let contact = llm.chat(input.message, #{ system: system, schema: CONTACT }).data;

// A model makes up what a message leaves out, so only what the message says is kept.
for field in contact.keys() {
    if contact[field] == "" || !input.message.contains(contact[field]) { contact[field] = (); }
}
if contact.phone == () || regex(`\d`).find_all(contact.phone).len() < 7 { throw "no phone number was found"; }

let line = [contact.company, contact.phone].filter(|part| part != ()).join(", ");
fs.append("calls.txt", line + "\n");
contact
