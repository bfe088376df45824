fn inner(n) { 10 / n }
fn outer(n) {
    parallel([n], |it| inner(it))
}
try { outer(0); } catch (error) {
    throw error;
}

// ---- exit 1
// error: division by zero: 10 / 0
//  --> main.rhai:1:18
// 1 | fn inner(n) { 10 / n }
//   |                  ^
//   called from main.rhai:3: parallel([n], |it| inner(it))
//   for item 0 (0), from main.rhai:3: parallel([n], |it| inner(it))
//   called from main.rhai:5: try { outer(0); } catch (error) {
//   thrown again at main.rhai:6: throw error;
