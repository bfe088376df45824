let lines = [1, 2, 3, 4].map(|n| #{ description: `Chair of the kind ${n}`, amount: n });
let expected = lines;
expected[0].amount = 1.0;
expected[2].remove("amount");
assert_eq(#{ lines: lines }, #{ lines: expected });

// ---- exit 1
// error: assertion failed
//   actual.lines[2].amount:   3
//   expected.lines[2].amount: nothing
//  --> main.rhai:5:1
// 5 | assert_eq(#{ lines: lines }, #{ lines: expected });
//   | ^
