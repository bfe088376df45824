//! What an editor asks: a file's findings, and what the names that fit at a place in it mean.

use std::path::Path;
use std::sync::Arc;

use super::site::{self, Call, Site};
use super::{Report, examine};
use crate::data::error::Location;
use crate::data::tool::{Tool, Tools};
use crate::script::api::{self, CATALOG};
use crate::script::catalog::BODY_VARIABLES;
use crate::script::files::{self, Files};
use crate::script::habits::Token;
use crate::script::program::Language;
use crate::script::signature::Signature;
use crate::script::{reference, standard};

/// The files as an editor has them at one moment.
pub struct Workspace {
    language: Arc<Language>,
    files: Arc<Files>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Function,
    Field,
    Variable,
    Module,
}

/// A name that fits at some place.
pub struct Meaning {
    /// As it is typed there.
    pub name: String,
    pub sort: Sort,
    /// Its signatures, its type or its declaration.
    pub form: String,
    /// In Markdown.
    pub doc: String,
    pub defined_at: Option<Location>,
}

impl Meaning {
    fn new(name: &str, sort: Sort, form: impl Into<String>, doc: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            sort,
            form: form.into(),
            doc: doc.into(),
            defined_at: None,
        }
    }

    /// Of a name that a file declares. The comment above its line says what it is.
    fn declared(path: &Path, source: &str, name: Token, sort: Sort) -> Self {
        let line_start = source[..name.start].rfind('\n').map_or(0, |at| at + 1);
        let line = source[line_start..].lines().next().unwrap_or_default();
        let above = source[..line_start].lines().rev().map(str::trim);
        let comment =
            above.map_while(|line| line.strip_prefix("//").filter(|it| !it.starts_with('!')));
        let mut doc = Vec::from_iter(comment.map(|line| line.trim_start_matches('/').trim()));
        doc.reverse();
        let mut meaning = Self::new(
            name.text,
            sort,
            line.trim().trim_end_matches([' ', '{']),
            doc.join("\n"),
        );
        meaning.defined_at = (!path.starts_with(standard::FOLDER)).then(|| Location {
            file: path.display().to_string(),
            line: source[..line_start].matches('\n').count() + 1,
            column: source[line_start..name.start].chars().count() + 1,
            source: line.to_owned(),
        });
        meaning
    }
}

impl Workspace {
    pub(in crate::script) fn new(language: Arc<Language>, files: Arc<Files>) -> Self {
        Self { language, files }
    }

    pub fn check(&self, path: &Path) -> Report {
        examine(&self.language, path, &self.files.with_texts(Vec::new()))
    }

    /// The bytes of the name at that byte of the file, and all that could stand there.
    pub fn meanings(
        &self,
        path: &Path,
        at: usize,
        tools: &dyn Fn() -> Tools,
    ) -> Option<(std::ops::Range<usize>, Vec<Meaning>)> {
        let source = self.files.read(path).ok()?;
        let site = Site::at(&source, at)?;
        let meanings = match site.before(1) {
            _ if site.is_key() => keys(&site.call(1)?, site.in_string, tools),
            "import" => Vec::from_iter(self.file(site.word, &self.module(path, site.word))),
            _ if site.in_string => self.strings(path, &site, tools)?,
            "." | "?." => members(site.owner()),
            "::" => self.exports(path, &source, site.before(2))?,
            _ => in_sight(path, &source, &site),
        };
        Some((site.start..site.start + site.word.len(), meanings))
    }

    fn module(&self, importer: &Path, name: &str) -> std::path::PathBuf {
        let file = format!("{}.rhai", name.strip_suffix(".rhai").unwrap_or(name));
        let own = files::beside(importer, &file);
        standard::path(&file)
            .filter(|_| !self.files.exists(&own))
            .unwrap_or(own)
    }

    fn file(&self, name: &str, path: &Path) -> Option<Meaning> {
        self.files.read(path).ok()?;
        let mut meaning = Meaning::new(name, Sort::Module, path.display().to_string(), "");
        meaning.defined_at = (!path.starts_with(standard::FOLDER)).then(|| Location {
            file: path.display().to_string(),
            line: 1,
            column: 1,
            source: String::new(),
        });
        Some(meaning)
    }

    fn strings(&self, path: &Path, site: &Site, tools: &dyn Fn() -> Tools) -> Option<Vec<Meaning>> {
        let call = site.call(0)?;
        let tools = match (call.global, call.name, call.argument) {
            (Some("mcp"), "call", 0 | 1) | (Some("mcp"), "list_tools", 0) => tools(),
            (_, "render" | "run", 0) => {
                return Some(vec![self.file(site.word, &files::beside(path, site.word))?]);
            }
            _ => return None,
        };
        let of_server =
            |tool: &&Arc<Tool>| call.strings.first().is_none_or(|it| tool.server == *it);
        let offered = tools
            .iter()
            .filter(|_| call.name == "call")
            .filter(of_server);
        let mut meanings = Vec::from_iter(offered.map(|tool| {
            let name = if call.argument == 0 {
                &tool.name
            } else {
                &tool.own_name
            };
            let form = format!("{name}{}", crate::schema::signature(tool));
            Meaning::new(name, Sort::Function, form, &tool.description)
        }));
        let servers = tools
            .chunk_by(|a, b| a.server == b.server)
            .filter(|_| call.argument == 0);
        meanings.extend(servers.map(|tools| {
            Meaning::new(
                &tools[0].server,
                Sort::Module,
                format!("a server with {} tools", tools.len()),
                "",
            )
        }));
        Some(meanings)
    }

    fn exports(&self, path: &Path, source: &str, alias: &str) -> Option<Vec<Meaning>> {
        let tokens = Vec::from_iter(site::tokens(source));
        let import = tokens
            .windows(4)
            .find(|it| [it[0].text, it[2].text, it[3].text] == ["import", "as", alias])?;
        let module = self.module(path, import[1].text.trim_matches('"'));
        let source = self.files.read(&module).ok()?;
        let tokens = Vec::from_iter(site::tokens(&source));
        let exported = tokens.iter().enumerate().filter_map(|(index, name)| {
            let before = |back| {
                index
                    .checked_sub(back)
                    .map_or("", |index: usize| tokens[index].text)
            };
            let sort = match (before(2), before(1)) {
                ("export", "const" | "let") => Sort::Variable,
                (access, "fn") if access != "private" => Sort::Function,
                _ => return None,
            };
            Some(Meaning::declared(&module, &source, *name, sort))
        });
        Some(exported.collect())
    }
}

/// The arguments of the tool that `call` names, or the options of its function.
fn keys(call: &Call, is_quoted: bool, tools: &dyn Fn() -> Tools) -> Vec<Meaning> {
    let is_tool = (call.global, call.name) == (Some("mcp"), "call");
    if is_tool && call.argument == call.strings.len() {
        let is_named = |tool: &&Arc<Tool>| match call.strings[..] {
            [name] => tool.name == name,
            [server, name] => tool.server == server && (tool.own_name == name || tool.name == name),
            _ => false,
        };
        let tools = tools();
        let schema = tools.iter().find(is_named).map(|tool| &tool.input_schema);
        let properties = schema.and_then(|schema| schema["properties"].as_object());
        let argument = |(name, property): (&String, &serde_json::Value)| {
            let required = schema.and_then(|schema| schema["required"].as_array());
            let mark = if required.is_some_and(|all| all.iter().any(|it| it == name)) {
                ""
            } else {
                "?"
            };
            let kind = property["enum"]
                .as_array()
                .map(|_| property["enum"].to_string());
            let kind = kind
                .as_deref()
                .or(property["type"].as_str())
                .unwrap_or("any");
            let is_plain = is_quoted || site::is_name(name) && rhai::is_valid_function_name(name);
            let typed = if is_plain {
                name.clone()
            } else {
                serde_json::json!(name).to_string()
            };
            let doc = property["description"].as_str().unwrap_or_default();
            Meaning::new(&typed, Sort::Field, format!("{name}{mark}: {kind}"), doc)
        };
        return properties.into_iter().flatten().map(argument).collect();
    }
    let takes_options = |form: &Signature| {
        form.name == call.name
            && form
                .parameters
                .get(call.argument)
                .is_some_and(|it| it.name == "options")
    };
    if !CATALOG.signatures(call.global).any(takes_options) {
        return Vec::new();
    }
    let function = functions(call.global).find(|function| function.name == call.name);
    let doc = function.map(|function| function.doc).unwrap_or_default();
    let options = api::options_of(call.global, call.name).iter();
    let option = |name: &&str| {
        Meaning::new(
            name,
            Sort::Field,
            format!("an option of {}", call.name),
            table_says(&doc, name),
        )
    };
    options.map(option).collect()
}

/// What may follow a dot.
fn members(owner: Option<&'static str>) -> Vec<Meaning> {
    if let Some(global) = owner.and_then(|name| CATALOG.global(name)) {
        return functions(Some(global)).collect();
    } else if let Some(shape) = owner.and_then(api::shape) {
        let field = |(name, kind): &(&str, &str)| {
            Meaning::new(
                name,
                Sort::Field,
                format!("{}.{name}: {kind}", shape.name),
                shape.notes,
            )
        };
        return shape.fields.iter().map(field).collect();
    }
    let of_values = ["regex", "date"]
        .into_iter()
        .flat_map(|owner| functions(Some(owner)));
    functions(None)
        .chain(of_values)
        .chain(rhais_library())
        .collect()
}

fn in_sight(path: &Path, source: &str, site: &Site) -> Vec<Meaning> {
    let declared = |name: Token, sort| Meaning::declared(path, source, name, sort);
    let mut meanings = Vec::from_iter(site.variables().map(|it| declared(it.name, Sort::Variable)));
    let tokens = Vec::from_iter(site::tokens(source));
    meanings.extend(tokens.windows(2).filter_map(|pair| match pair[0].text {
        "fn" => Some(declared(pair[1], Sort::Function)),
        "as" => Some(declared(pair[1], Sort::Module)),
        "const" if site.in_function() && pair[1].start > site.start => {
            Some(declared(pair[1], Sort::Variable))
        }
        _ => None,
    }));
    let page = reference();
    let given = BODY_VARIABLES
        .into_iter()
        .filter(|_| !site.in_function())
        .chain(["vars"]);
    meanings.extend(
        given.map(|name| Meaning::new(name, Sort::Variable, name, table_says(&page, name))),
    );
    meanings.extend(CATALOG.globals.iter().map(|global| {
        let forms = Vec::from_iter(CATALOG.signatures(Some(global)).map(|form| form.text));
        Meaning::new(global, Sort::Module, forms.join("\n"), "")
    }));
    meanings.extend(functions(None).chain(rhais_library()));
    meanings
}

/// The methods of a global or of a type, or the plain functions, as the reference has them.
fn functions(owner: Option<&str>) -> impl Iterator<Item = Meaning> {
    let all = api::TOPICS.iter().flat_map(|topic| topic.functions);
    all.filter_map(move |function| {
        let first = Signature::parse(function.signatures[0]);
        let doc = Vec::from_iter(
            function
                .doc
                .iter()
                .map(|line| line.strip_prefix(' ').unwrap_or(line)),
        );
        (first.owner == owner).then(|| {
            Meaning::new(
                first.name,
                Sort::Function,
                function.signatures.join("\n"),
                doc.join("\n"),
            )
        })
    })
}

/// Those of Rhai's own functions that the reference lists.
fn rhais_library() -> impl Iterator<Item = Meaning> {
    let rows = include_str!("../manual/library.md")
        .lines()
        .filter_map(|row| row.strip_prefix("| ")?.split_once(" | "));
    rows.flat_map(|(on, functions)| {
        functions
            .split('`')
            .skip(1)
            .step_by(2)
            .filter_map(move |form| {
                let name = form
                    .split('(')
                    .next()
                    .filter(|name| site::is_name(name) && rhai::is_valid_identifier(name))?;
                Some(Meaning::new(
                    name,
                    Sort::Function,
                    form,
                    format!("Rhai's own, for {on}."),
                ))
            })
    })
}

/// The last cell of the row in `markdown` whose first cell has that name.
fn table_says(markdown: &str, name: &str) -> String {
    let rows = markdown.lines().filter_map(|row| {
        row.strip_prefix("| ")?
            .strip_suffix(" |")?
            .split_once(" | ")
    });
    let mut named = rows.filter(|(first, _)| first.contains(&format!("`{name}`")));
    let cell = named.next().and_then(|(_, rest)| rest.rsplit(" | ").next());
    cell.unwrap_or_default().to_owned()
}
