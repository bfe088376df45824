prompt.render("letter.md", parse_json(`{"topik": 1}`))

// ---- exit 1
// error: the template uses `topic`, which is not defined
//  --> letter.md:2:10
// 2 | about {{ topic }}.
//   |          ^
//   called from main.rhai:1: prompt.render("letter.md", parse_json(`{"topik": 1}`))
// hint: did you mean `topik`?
