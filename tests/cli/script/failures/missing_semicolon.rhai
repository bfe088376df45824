let a = 1
let b = 2;

// ---- exit 2
// error: a statement ends with `;`
//  --> main.rhai:1:10
// 1 | let a = 1
//   |          ^
// hint: write this line as
//   let a = 1;
