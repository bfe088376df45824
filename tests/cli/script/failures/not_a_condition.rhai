if input { 1 }

// ---- exit 1
// error: expected bool, not string
//  --> main.rhai:1:4
// 1 | if input { 1 }
//   |    ^
// hint: a condition must be true or false: compare, as in `x != ()`, or write `bool(x)`
