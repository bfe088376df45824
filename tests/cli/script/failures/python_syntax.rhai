if input == "a" and input != "b" {
    print(1);
}

// ---- exit 2
// error: `and` is written `&&`
//  --> main.rhai:1:17
// 1 | if input == "a" and input != "b" {
//   |                 ^
// hint: write this line as
//   if input == "a" && input != "b" {
