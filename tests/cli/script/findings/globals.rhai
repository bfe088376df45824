llm.chta("hi");
llm.chat();
mcp.call(5);
mcp.list_tools;
sleep("1");
let prompt = "Hello";
prompt.render("{{ 1 }}");

// ---- exit 1
// error: there is no function `llm.chta`
//  --> main.rhai:1:5
// 1 | llm.chta("hi");
//   |     ^
// hint: did you mean `chat`?
// error: `llm.chat` does not take 0 arguments
//  --> main.rhai:2:5
// 2 | llm.chat();
//   |     ^
// hint: it is llm.chat(messages: string | array | map, options?: map) -> reply
// error: `mcp.call` does not take (int)
//  --> main.rhai:3:5
// 3 | mcp.call(5);
//   |     ^
// hint: it is mcp.call(server: string, tool: string, arguments?: map, options?: map) -> result, or mcp.call(tool: string, arguments?: map, options?: map) -> result
// error: `mcp` has no field `list_tools`
//  --> main.rhai:4:5
// 4 | mcp.list_tools;
//   |     ^
// hint: call it: `list_tools(…)`
// error: `sleep` does not take (string)
//  --> main.rhai:5:1
// 5 | sleep("1");
//   | ^
// hint: it is sleep(seconds: int | float)
// error: `prompt` is the script's own variable here, not the global
//  --> main.rhai:7:1
// 7 | prompt.render("{{ 1 }}");
//   | ^
// hint: give the variable another name
