// A server on the official TypeScript SDK. `append` adds a line to the file that is its argument, and then
// returns a malformed result, which the SDK turns into the JSON-RPC error "invalid params".
"use strict";

const { appendFileSync } = require("node:fs");
const process = require("node:process");

const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");

const server = new McpServer({ name: "typescript", version: "1" });
server.registerTool("append", {}, () => {
  appendFileSync(process.argv[2], "a line\n");
  return { content: [{ type: "text", text: 42 }] };
});
server.connect(new StdioServerTransport());
