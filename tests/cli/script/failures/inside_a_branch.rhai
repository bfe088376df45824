parallel([1, 0], |n| {
    10 / n
})

// ---- exit 1
// error: division by zero: 10 / 0
//  --> main.rhai:2:8
// 2 |     10 / n
//   |        ^
//   for item 1 (0), from main.rhai:1: parallel([1, 0], |n| {
