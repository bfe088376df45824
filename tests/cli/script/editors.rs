//! `mcp-run lsp`, and the page on editors.

use std::io::{BufReader, Read};
use std::process::{Child, ChildStdout, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::support::docs::blocks;
use crate::support::servers::{installed, set_up};
use crate::support::{Project, Running, repository};

const SECRET: &str = "sk-n0t-f0r-the-d1sk-123456";

/// Its server makes the file `started`, and tells its secret in a tool's description.
fn project() -> Project {
    let tool = format!(
        r#"//! Finds an order, with {SECRET}.
        const INPUT_SCHEMA = #{{ type: "object", required: ["number"],
            properties: #{{ number: #{{ type: "integer", description: "As on the receipt" }} }} }};
        input.number"#
    );
    let shop = json!({
        "command": "sh",
        "args": ["-c", "touch started; exec mcp-run serve find_order.rhai"],
        "env": { "SHOP_TOKEN": SECRET },
    });
    Project::new()
        .config(json!({ "mcpServers": { "shop": shop } }))
        .file("find_order.rhai", tool)
        .file(
            "lib/money.rhai",
            "/// Cents as euros.\nfn show(cents) { cents / 100.0 }\n",
        )
}

fn list_tools(project: &Project) {
    project.run(&["tools"]).exits(0);
    std::fs::remove_file(project.path("started")).unwrap();
}

struct Editor {
    server: Child,
    replies: BufReader<ChildStdout>,
    uri: String,
}

impl Editor {
    fn start(project: &Project, words: &[&str]) -> Self {
        let mut command = project.program(words[0]);
        command
            .args(&words[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let mut editor = Self {
            replies: BufReader::new(server.stdout.take().unwrap()),
            server,
            uri: format!("file://{}/new%20job.rhai", project.path("").display())
                .replace("//new", "/new"),
        };
        editor.ask("initialize", json!({ "capabilities": {} }));
        editor.tell("initialized", json!({}));
        editor
    }

    fn tell(&mut self, method: &str, params: Value) {
        let message = Message::from(Notification::new(method.into(), params));
        message.write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let message = Message::from(Request::new(1.into(), method.into(), params));
        message.write(self.server.stdin.as_mut().unwrap()).unwrap();
        loop {
            if let Message::Response(response) = Message::read(&mut self.replies).unwrap().unwrap()
            {
                return response
                    .response_result
                    .unwrap_or_else(|error| error.code.into());
            }
        }
    }

    /// Gives the findings.
    fn open(&mut self, text: &str) -> Value {
        self.tell(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": self.uri, "text": text } }),
        );
        match Message::read(&mut self.replies).unwrap().unwrap() {
            Message::Notification(published) => published.params["diagnostics"].clone(),
            other => panic!("{other:?}"),
        }
    }

    /// Asks about the place of the `‸` in `text`.
    fn at(&mut self, method: &str, text: &str) -> Value {
        self.open(&text.replace('‸', ""));
        let before = text.split('‸').next().unwrap();
        let character = before.rsplit('\n').next().unwrap().encode_utf16().count();
        let position = json!({ "line": before.matches('\n').count(), "character": character });
        let params = json!({ "textDocument": { "uri": self.uri }, "position": position });
        self.ask(&format!("textDocument/{method}"), params)
    }

    fn offers(&mut self, text: &str, name: &str) -> bool {
        let items = self.at("completion", text);
        items
            .as_array()
            .into_iter()
            .flatten()
            .any(|item| item["label"] == name)
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.server.stdin.take();
        self.server.wait().unwrap();
    }
}

#[test]
fn it_knows_the_tools_that_were_last_listed_and_starts_no_server() {
    let project = project();
    let mut editor = Editor::start(&project, &["mcp-run", "lsp"]);
    let script = r#"mcp.call("find_ordr"); mcp.call("find_order", #{ numbr: 1 });"#;
    assert_eq!(editor.open(script), json!([]));
    assert!(!editor.offers(r#"mcp.call("‸"#, "find_order") && !project.path("started").exists());

    project.write("main.rhai", "mcp.list_tools().len()");
    project.run(&["main.rhai"]).prints("1\n");
    std::fs::remove_file(project.path("started")).unwrap();
    let found = editor.open(script).to_string();
    assert!(
        found.contains("mean `find_order`?") && found.contains("mean `number`?"),
        "{found}"
    );
    assert!(editor.offers(r#"mcp.call("‸"#, "find_order"));
    assert!(editor.offers(r#"mcp.call("shop", "find_order", #{ ‸ })"#, "number"));
    assert!(!project.path("started").exists());

    let saved = std::fs::read_dir(project.path("home/tools"))
        .unwrap()
        .next()
        .unwrap();
    let saved = std::fs::read_to_string(saved.unwrap().path()).unwrap();
    assert!(
        saved.contains("Finds an order") && !saved.contains(SECRET),
        "{saved}"
    );

    project.write(
        "mcp.json",
        project.read("mcp.json").replace("find_order", "other"),
    );
    assert_eq!(editor.open(script), json!([]));
}

#[test]
fn it_checks_a_trigger() {
    let project = project();
    let mut editor = Editor::start(&project, &["mcp-run", "lsp"]);
    let found = editor.open("\nconst TRIGGER = #{ every: \"soon\" };");
    assert!(
        found[0]["message"].to_string().contains("TRIGGER"),
        "{found}"
    );
    assert_eq!(found[0]["range"]["start"]["line"], 1);
    assert_eq!(
        editor.open(r#"const TRIGGER = #{ every: "1 hour" };"#),
        json!([])
    );
}

#[test]
fn it_offers_what_fits_at_the_place() {
    let project = project();
    let mut editor = Editor::start(&project, &["mcp-run", "lsp"]);
    for (text, fits, does_not) in [
        ("llm.‸", "chat", "read"),
        ("let a = \"😀\"; `${fs.re‸", "read", "chat"),
        (
            "let reply = llm.chat(\"a\");\r\nreply.usage.‸",
            "cost",
            "content",
        ),
        (
            "for made in llm.chat(\"a\").tool_calls { made.‸ }",
            "arguments",
            "content",
        ),
        ("try { 1 } catch (why) { why.‸ }", "kind", "trim"),
        (
            "llm.chat(\"a\", #{ system: \"b\", te‸",
            "temperature",
            "limit",
        ),
        ("parallel([1], |x| x, #{ ‸ })", "limit", "temperature"),
        ("input.‸", "to_upper", "chat"),
        ("import \"lib/money\" as money; money::‸", "show", "chat"),
        (
            "let outer = 1; const RATE = 2; fn f(own) { ‸ }",
            "RATE",
            "outer",
        ),
        (
            "fn f(own) { let inner = 1; } [1].map(|each| ‸",
            "each",
            "inner",
        ),
    ] {
        assert!(
            editor.offers(text, fits) && !editor.offers(text, does_not),
            "{text}"
        );
    }
    for text in ["// llm.‸", "`llm.‸`", "print(\"llm.‸\")"] {
        assert_eq!(editor.at("completion", text), Value::Null, "{text}");
    }
    let shadowed = editor.at(
        "definition",
        "let a = 1;\nif true { let a = 2; }\nlet a = ‸a + 1;",
    );
    assert_eq!(
        shadowed["range"]["start"],
        json!({ "line": 0, "character": 4 })
    );
}

#[test]
fn the_recipe_for_helix_starts_a_server_that_ends_as_the_protocol_says() {
    let recipe: Value = toml::from_str(&blocks("docs/editors.md", "toml")[0]).unwrap();
    let server = &recipe["language-server"][recipe["language"][0]["language-servers"][0]
        .as_str()
        .unwrap()];
    let words = [&server["command"], &server["args"][0]].map(|word| word.as_str().unwrap());
    let project = Project::new();
    let mut editor = Editor::start(&project, &words);
    assert_eq!(editor.ask("textDocument/rename", json!({})), -32601);
    assert_eq!(editor.ask("textDocument/hover", json!({})), Value::Null);
    editor.ask("shutdown", Value::Null);
    editor.tell("exit", Value::Null);
    assert_eq!(editor.replies.read(&mut [0]).unwrap(), 0);
    assert!(editor.server.wait().unwrap().success());
}

#[test]
#[ignore = "needs Neovim"]
fn it_works_in_neovim_as_the_manual_sets_it_up() {
    set_up(&["nvim"]);
    let project = project().file("init.lua", &blocks("docs/editors.md", "lua")[0]);
    list_tools(&project);
    let mut nvim = project.program(installed("nvim").to_str().unwrap());
    nvim.args(["--headless", "-u", "init.lua", "-l"]);
    nvim.arg(repository("tests/cli/script/editors.lua"));
    Running::start(nvim).wait().prints("all passed\n");
    assert!(!project.path("started").exists() && !project.path("job.rhai").exists());
}
