import "lib" as lib;

fn per_head(order) {
    lib::share(order.total, order.heads)
}

let tables = [[#{ total: 9, heads: 3 }], [#{ total: 8, heads: 0 }]];
parallel(tables, |orders| {
    orders.map(|order| per_head(order))
})

// ---- exit 1
// error: division by zero: 8 / 0
//  --> lib.rhai:4:11
// 4 |     total / count
//   |           ^
//   called from main.rhai:4: lib::share(order.total, order.heads)
//   called from main.rhai:9: orders.map(|order| per_head(order))
//   for item 1 ([{"heads":0,"total":8}]), from main.rhai:8: parallel(tables, |orders| {
