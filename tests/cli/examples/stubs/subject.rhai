const INPUT_SCHEMA = #{ type: "object", properties: #{ count: #{ type: "integer" } }, required: ["count"] };

state.turns = (state.turns ?? 0) + 1;
assert(input.count >= 0, "too few");
[input.count, vars.tone, attachments]
