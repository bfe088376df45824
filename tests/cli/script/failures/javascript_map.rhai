let options = { temperature: 0.5 };

// ---- exit 2
// error: a map begins with `#{`
//  --> main.rhai:1:15
// 1 | let options = { temperature: 0.5 };
//   |               ^
// hint: write this line as
//   let options = #{ temperature: 0.5 };
