//! Takes an argument that is in a header too.

const INPUT_SCHEMA = #{ type: "object", properties: #{ region: #{ type: "string", "x-mcp-header": "Region" } } };

input
