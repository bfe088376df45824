fn first(items) {
    items[0]
}
[[1], []].map(|items| first(items))

// ---- exit 1
// error: array index 0 out of bounds: array is empty
//  --> main.rhai:2:11
// 2 |     items[0]
//   |           ^
//   called from main.rhai:4: [[1], []].map(|items| first(items))
