assert(input == "other text", "the input is as it was");

// ---- exit 1
// error: assertion failed: the input is as it was
//  --> main.rhai:1:1
// 1 | assert(input == "other text", "the input is as it was");
//   | ^
