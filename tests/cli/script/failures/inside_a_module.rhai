import "lib" as lib;

lib::share(10, 0)

// ---- exit 1
// error: division by zero: 10 / 0
//  --> lib.rhai:4:11
// 4 |     total / count
//   |           ^
//   called from main.rhai:3: lib::share(10, 0)
