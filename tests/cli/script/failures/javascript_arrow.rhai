[1, 2].map((x) => x + 1)

// ---- exit 2
// error: a closure is written `|x| …`
//  --> main.rhai:1:12
// 1 | [1, 2].map((x) => x + 1)
//   |            ^
// hint: write this line as
//   [1, 2].map(|x| x + 1)
