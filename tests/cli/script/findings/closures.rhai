fn label(n) { `#${n}` }
let label = label(1);
[1].map(|n| #{ label: label });
[1].map(|label| label + 1);

// ---- exit 1
// error: in a closure, `label` is the function and not the variable
//  --> main.rhai:3:23
// 3 | [1].map(|n| #{ label: label });
//   |                       ^
// hint: give the variable another name
