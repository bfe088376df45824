//! Agent Skills. A model sees each skill's description, then the instructions of one that it picks,
//! and then any file that those name.

/// The skill in that folder, or those in its folders, as `#{ name, description, folder, instructions }`.
fn load(folder) {
    let files = fs.list(`${folder}/{,*/}SKILL.md`);
    if files.is_empty() { throw `there is no SKILL.md in ${folder}, or in a folder in it`; }
    files.map(|file| {
        let parts = regex(`(?s)\A\s*---[ \t]*\r?\n(.*?)\r?\n---[ \t]*(?:\r?\n|\z)(.*)`).captures(fs.read(file));
        if parts == () { throw `${file} does not start with front matter between two lines of ---`; }
        let about = ();
        try { about = parse_yaml(parts[1]); } catch (error) { throw `${file}: ${error.message}`; }
        for field in ["name", "description"] {
            if type_of(about) != "map" || type_of(about[field]) != "string" { throw `${file} has no ${field}`; }
        }
        #{
            name: about.name,
            description: about.description.trim(),
            folder: file.sub_string(0, file.len() - "/SKILL.md".len()),
            instructions: parts[2].replace("\r\n", "\n").trim(),
        }
    })
}

/// The text for a system prompt.
fn catalog(skills) {
    prompt.render("skills.md", #{ skills: skills })
}

/// `read_skill` and `read_skill_file`.
fn tools(skills) {
    let name = #{ type: "string", "enum": skills.map(|skill| skill.name) };
    [
        #{
            name: "read_skill",
            description: "Gives a skill's instructions, and lists its files.",
            input_schema: #{ type: "object", properties: #{ name: name }, required: ["name"] },
        },
        #{
            name: "read_skill_file",
            description: "Reads one of a skill's files.",
            input_schema: #{ type: "object", properties: #{ name: name, path: #{ type: "string" } }, required: ["name", "path"] },
        },
    ]
}

/// The result of a call to either, given its arguments.
fn answer(skills, asked) {
    let skill = skills.find(|skill| skill.name == asked.name) ?? throw `there is no skill ${asked.name}`;
    let paths = files(skill);
    if asked.path == () {
        let list = if paths.is_empty() { "" } else { "\n\n" + `Files, in ${skill.folder}: ${paths.join(", ")}` };
        return skill.instructions + list;
    }
    let path = regex(`^\./`).replace(asked.path, "");
    if path !in paths { throw `the skill has no file ${path}`; }
    fs.read(`${skill.folder}/${path}`)
}

fn files(skill) {
    let start = skill.folder.len() + 1;
    let paths = fs.list(`${skill.folder}/**`).map(|path| path.sub_string(start).replace("\\", "/"));
    let others = paths.filter(|path| path != "SKILL.md");
    others.filter(|path| !paths.some(|inner| inner.starts_with(`${path}/`)))
}
