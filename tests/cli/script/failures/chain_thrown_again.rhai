fn read(text) {
    try { return parse_json(text); } catch (error) {
        throw error;
    }
}
parallel(3..5, |n| read(if n == 4 { "{" } else { "1" }))

// ---- exit 1
// error: the text is not JSON: EOF while parsing an object at line 1 column 1
//  --> main.rhai:2:18
// 2 |     try { return parse_json(text); } catch (error) {
//   |                  ^
//   thrown again at main.rhai:3: throw error;
//   called from main.rhai:6: parallel(3..5, |n| read(if n == 4 { "{" } else { "1" }))
//   for item 1 (4), from main.rhai:6: parallel(3..5, |n| read(if n == 4 { "{" } else { "1" }))
