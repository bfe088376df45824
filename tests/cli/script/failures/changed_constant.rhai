const LIMIT = 1;
LIMIT = 2;

// ---- exit 2
// error: nothing in a `const` can change
//  --> main.rhai:1:1
// 1 | const LIMIT = 1;
//   | ^
// hint: write this line as
//   let LIMIT = 1;
