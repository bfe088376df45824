mcp.call("multipy", #{ a: 1, b: 2 })

// ---- exit 1
// error: no server has a tool `multipy`; no mcp.json was found here, so only the bundled math server is in use
//  --> main.rhai:1:5
// 1 | mcp.call("multipy", #{ a: 1, b: 2 })
//   |     ^
// hint: did you mean `multiply`?
