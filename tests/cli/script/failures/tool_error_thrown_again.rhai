try {
    mcp.call("divide", #{ a: 1, b: 0 });
} catch (error) {
    throw error;
}

// ---- exit 1
// error: divide failed: cannot divide by zero
//  --> main.rhai:2:9
// 2 |     mcp.call("divide", #{ a: 1, b: 0 });
//   |         ^
//   thrown again at main.rhai:4: throw error;
