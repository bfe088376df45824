// A loop on Node's MCP and OpenAI SDKs.

import { readFileSync } from "node:fs";
import process from "node:process";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import OpenAI from "openai";

const job = JSON.parse(readFileSync("job.json", "utf8"));
const model = new OpenAI({ baseURL: job.base_url, apiKey: "none" });
const server = new Client({ name: "walker", version: "1" });
await server.connect(new StdioClientTransport({ command: job.command, args: job.args }));
/** @type {OpenAI.ChatCompletionFunctionTool[]} */
const tools = (await server.listTools()).tools.map(({ name, description, inputSchema }) => ({
  type: "function",
  function: { name, description, parameters: inputSchema },
}));

/** @param {string} question */
async function answer(question) {
  /** @type {OpenAI.ChatCompletionMessageParam[]} */
  const messages = [
    { role: "system", content: job.system },
    { role: "user", content: question },
  ];
  for (;;) {
    let content = "";
    /** @type {OpenAI.ChatCompletionMessageFunctionToolCall[]} */
    const calls = [];
    for await (const chunk of await model.chat.completions.create({ model: "mock", messages, tools, stream: true })) {
      const delta = chunk.choices[0]?.delta;
      content += delta?.content ?? "";
      for (const { index, id = "", function: piece } of delta?.tool_calls ?? []) {
        calls[index] ??= { id, type: "function", function: { name: piece?.name ?? "", arguments: "" } };
        calls[index].function.arguments += piece?.arguments ?? "";
      }
    }
    if (calls.length === 0) return content;
    messages.push({ role: "assistant", content, tool_calls: calls });
    for (const { id, function: call } of calls) {
      const result = await server.callTool({ name: call.name, arguments: JSON.parse(call.arguments) });
      const texts = result.content.map((block) => (block.type === "text" ? block.text : ""));
      messages.push({ role: "tool", tool_call_id: id, content: texts.join("") });
    }
  }
}

/** @type {string[]} */
const answers = [];
const waiting = job.questions.entries();
async function work() {
  for (const [index, question] of waiting) {
    answers[index] = await answer(question).catch((error) => {
      if (error instanceof OpenAI.RateLimitError) return "refused";
      throw error;
    });
  }
}
await Promise.all(Array.from({ length: job.at_once }, work));
process.stdout.write(`${answers.join("\n")}\n`);
await server.close();
