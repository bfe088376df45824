fn double(n) { 2 * n }
doubel(1);
double(1, 2);
5.double();
input.toLowerCase();
input.starts_with();
let triple = |n| 3 * n;
triple(1);

// ---- exit 1
// error: there is no function `doubel`
//  --> main.rhai:2:1
// 2 | doubel(1);
//   | ^
// hint: did you mean `double`?
// error: `double` does not take 2 arguments
//  --> main.rhai:3:1
// 3 | double(1, 2);
//   | ^
// hint: it is double(n)
// error: `double` is not a method
//  --> main.rhai:4:3
// 4 | 5.double();
//   |   ^
// hint: write `double(value, …)`; a method uses `this`
// error: this makes a new text, which nothing takes
//  --> main.rhai:5:1
// 5 | input.toLowerCase();
//   | ^
// hint: assign it, as in `text = text.to_lower(…)`
// error: `.toLowerCase` has another form in Rhai
//  --> main.rhai:5:7
// 5 | input.toLowerCase();
//   |       ^
// hint: write this line as
//   input.to_lower();
// error: `starts_with` does not take 0 arguments
//  --> main.rhai:6:7
// 6 | input.starts_with();
//   |       ^
// error: a closure is called with `.call`
//  --> main.rhai:8:1
// 8 | triple(1);
//   | ^
// hint: write this line as
//   triple.call(1);
