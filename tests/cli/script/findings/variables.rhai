let messages = [];
fn count() { messages.len() + input.len() }
if true { let inner = 1; }
print(inner);
mesages.push(None);
lmm.chat("hi");
[1].map(|n| n + offset);

// ---- exit 1
// error: there is no variable `messages`
//  --> main.rhai:2:14
// 2 | fn count() { messages.len() + input.len() }
//   |              ^
// hint: it is declared elsewhere: a variable ends with its block, and functions do not see it
// error: there is no variable `input`
//  --> main.rhai:2:31
// 2 | fn count() { messages.len() + input.len() }
//   |                               ^
// hint: only the script's body sees `input`: pass it as an argument
// error: there is no variable `inner`
//  --> main.rhai:4:7
// 4 | print(inner);
//   |       ^
// hint: it is declared elsewhere: a variable ends with its block, and functions do not see it
// error: there is no variable `mesages`
//  --> main.rhai:5:1
// 5 | mesages.push(None);
//   | ^
// hint: did you mean `messages`?
// error: Rhai has no `None`
//  --> main.rhai:5:14
// 5 | mesages.push(None);
//   |              ^
// hint: write this line as
//   mesages.push(());
// error: there is no variable `lmm`
//  --> main.rhai:6:1
// 6 | lmm.chat("hi");
//   | ^
// hint: did you mean `llm`?
// error: there is no variable `offset`
//  --> main.rhai:7:17
// 7 | [1].map(|n| n + offset);
//   |                 ^
