print('hello');

// ---- exit 2
// error: a string takes double quotes
//  --> main.rhai:1:7
// 1 | print('hello');
//   |       ^
// hint: write this line as
//   print("hello");
