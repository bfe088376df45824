// A server on version 2 of the official TypeScript SDK, with the tools of fastmcp_server.py.
"use strict";

const { McpServer } = require("@modelcontextprotocol/server");
const { serveStdio } = require("@modelcontextprotocol/server/stdio");
const { z } = require("zod");

serveStdio(() => {
  const server = new McpServer({ name: "typescript2", version: "1" }, { instructions: "Add before you guess." });
  const inputSchema = z.object({ a: z.number(), b: z.number().nullable() });
  server.registerTool("add", { inputSchema, annotations: { readOnlyHint: true } }, ({ a, b }) => ({
    content: [{ type: "text", text: String(a + (b ?? 100)) }],
  }));
  server.registerTool("fail", {}, () => {
    throw new Error("on purpose");
  });
  return server;
});
