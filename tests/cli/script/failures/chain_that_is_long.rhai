fn even(n) { if n == 0 { throw "the bottom"; } odd(n - 1) }
fn odd(n) { even(n - 1) }
even(50)

// ---- exit 1
// error: the bottom
//  --> main.rhai:1:26
// 1 | fn even(n) { if n == 0 { throw "the bottom"; } odd(n - 1) }
//   |                          ^
//   called from main.rhai:2: fn odd(n) { even(n - 1) }
//   called from main.rhai:1: fn even(n) { if n == 0 { throw "the bottom"; } odd(n - 1) }
//   called from main.rhai:2: fn odd(n) { even(n - 1) }
//   called from main.rhai:1: fn even(n) { if n == 0 { throw "the bottom"; } odd(n - 1) }
//   called from main.rhai:2: fn odd(n) { even(n - 1) }
//   … and 41 more calls
//   called from main.rhai:2: fn odd(n) { even(n - 1) }
//   called from main.rhai:1: fn even(n) { if n == 0 { throw "the bottom"; } odd(n - 1) }
//   called from main.rhai:2: fn odd(n) { even(n - 1) }
//   called from main.rhai:1: fn even(n) { if n == 0 { throw "the bottom"; } odd(n - 1) }
//   called from main.rhai:3: even(50)
