fn down(n) {
    if n == 0 { throw "the bottom"; }
    down(n - 1)
}
down(50)

// ---- exit 1
// error: the bottom
//  --> main.rhai:2:17
// 2 |     if n == 0 { throw "the bottom"; }
//   |                 ^
//   called 50 times from main.rhai:3: down(n - 1)
//   called from main.rhai:5: down(50)
