//! Classifies a support ticket, knowing the plan of the account that sent it.

const INPUT_SCHEMA = #{
    type: "object",
    properties: #{
        account: #{ type: "integer" },
        subject: #{ type: "string" },
        body: #{ type: "string" },
    },
    required: ["account", "subject", "body"],
};

const TRIAGE = #{
    type: "object",
    properties: #{
        category: #{ type: "string", "enum": ["billing", "bug", "access", "feature", "other"] },
        urgency: #{ type: "string", "enum": ["low", "normal", "high"] },
        summary: #{ type: "string", description: "What the customer needs, in one sentence" },
    },
    required: ["category", "urgency", "summary"],
    additionalProperties: false,
};

// `--set lookup=TOOL` names your CRM's tool. `tickets/find_account.rhai` stands in for one.
let account = mcp.call(vars.lookup ?? "find_account", #{ number: input.account }).data;
// What all rows share goes in `system`, which is the part that a provider caches.
let system = prompt.render("tickets/triage.md");
let question = prompt.render("tickets/ticket.md", #{ ticket: input, account: account });
let triage = llm.chat(question, #{ system: system, schema: TRIAGE, temperature: 0.0 }).data;

// A rule is cheaper and surer than a sentence in the prompt.
triage.escalate = triage.urgency == "high" && account.plan == "enterprise";
triage.plan = account.plan;
triage
