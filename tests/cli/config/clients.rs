//! Each client's file, unchanged. All of them describe the same servers, `near` and perhaps `far`.

use serde_json::{Value, json};

use super::{listed, look, probe, probe_on_http, project, real_path, servers};
use crate::support::{Project, repository};

fn with_variables() -> Project {
    project()
        .file("server.env", "GREETING=hello\n")
        .file("word.txt", "hello\n")
        .env("WORD", "hello")
}

#[test]
fn every_clients_file_gives_the_same_servers() {
    let remote = probe_on_http();
    let files = repository("tests/cli/config/clients").read_dir().unwrap();
    let files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(files.len() >= 8);
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        let text = text.replace("ADDRESS", &format!("127.0.0.1:{}", remote.port));
        let script = r#"
            let tools = mcp.list_tools().filter(|tool| tool.name.ends_with("look"));
            tools.map(|tool| [tool.server, mcp.call(tool.name, #{}).data])
        "#;
        let name = file.file_name().unwrap().to_str().unwrap();
        let ran = with_variables()
            .file("main.rhai", script)
            .file(name, &text)
            .run(&["main.rhai", "--config", name]);
        assert!(!ran.stderr.contains("warning"), "{file:?}: {ran}");
        let seen: Vec<(String, Value)> = serde_json::from_value(ran.json()).unwrap();
        let names: Vec<_> = seen.iter().map(|(name, _)| name).collect();
        assert_eq!(seen[0].1["args"], json!(["one"]), "{file:?}");
        assert_eq!(seen[0].1["env"]["GREETING"], "hello", "{file:?}");
        if text.contains(r#""far""#) {
            assert_eq!(names, ["near", "far"], "{file:?}");
            assert_eq!(seen[1].1["headers"]["x-greeting"], "hello", "{file:?}");
        } else {
            assert_eq!(names, ["near"], "{file:?}");
        }
    }
}

#[test]
fn claude_codes_own_file_gives_the_servers_of_this_project_too() {
    let project = project();
    let with = |name: &str| json!({ "mcpServers": { name: probe(json!({})) } });
    let mut file = with("everywhere");
    file["projects"] = json!({ real_path(&project, ""): with("here"), "/other": with("there") });
    project.write("user/.claude.json", file.to_string());
    let found = servers(&project, &["--config", "user/.claude.json"]);
    assert_eq!(found, ["everywhere", "here"]);
}

#[test]
fn a_snippet_from_a_servers_readme_needs_no_wrapper() {
    let project = project().config(json!({ "bare": probe(json!({})) }));
    assert_eq!(look(&project, "bare")["args"], json!([]));
}

#[test]
fn servers_may_be_a_list() {
    let list = json!([probe(json!({ "name": "b" })), probe(json!({ "name": "a" }))]);
    let project = project().config(json!({ "mcpServers": list }));
    assert_eq!(servers(&project, &[]), ["b", "a"]);
}

#[test]
fn the_system_prompt_reaches_scripts_unless_it_is_set() {
    let project = project()
        .config(json!({ "systemPrompt": "Be brief.", "mcpServers": {} }))
        .file("main.rhai", "vars.system_prompt");
    project.run(&["main.rhai"]).prints("Be brief.\n");
    let set = ["main.rhai", "--set", "system_prompt=Be kind."];
    project.run(&set).prints("Be kind.\n");
}

#[test]
fn init_takes_each_clients_servers_as_they_are_restricted_and_no_secret() {
    let remote = probe_on_http();
    for (fixture, place, confirms) in [
        (
            "cline_nested.json",
            ".cline/data/settings/cline_mcp_settings.json",
            false,
        ),
        ("codex.toml", ".codex/config.toml", true),
        ("goose.yaml", ".config/goose/config.yaml", false),
        ("opencode.jsonc", ".config/opencode/opencode.jsonc", true),
        ("zed.jsonc", ".config/zed/settings.json", false),
    ] {
        let text =
            std::fs::read_to_string(repository("tests/cli/config/clients").join(fixture)).unwrap();
        let text = text.replace("ADDRESS", &format!("127.0.0.1:{}", remote.port));
        let project = with_variables()
            .file(&format!("user/{place}"), text)
            .file("user/.config/opencode/word.txt", "hello");
        let said = project.run(&["init", "--import", "all"]).exits(0).stdout;
        assert!(
            !(project.read("mcp.json") + &said).contains("hush"),
            "{fixture}"
        );
        let variables = said
            .split_whitespace()
            .filter(|word| word.starts_with("MCP_"));
        project.write(
            ".env",
            String::from_iter(variables.map(|name| format!("{name}=other-0123456789\n"))),
        );
        assert_eq!(servers(&project, &[]), ["math", "near", "far"], "{fixture}");
        assert_eq!(
            look(&project, "near")["env"]["GREETING"],
            "hello",
            "{fixture}"
        );
        let tools = listed(project.run(&["tools", "--json"]), "name").join(" ");
        assert_eq!(
            tools.contains("die"),
            fixture.starts_with("cline"),
            "{fixture}: {tools}"
        );
        project.write("fail.rhai", r#"mcp.call("near", "fail", #{})"#);
        project
            .run(&["fail.rhai"])
            .exits(if confirms { 3 } else { 1 });
    }
}

#[test]
fn what_was_switched_off_elsewhere_stays_off() {
    let entries = json!({ "mcpServers": { "a": probe(json!({})), "b": probe(json!({})) } });
    for (place, settings) in [
        (
            ".claude/settings.local.json",
            json!({ "disabledMcpjsonServers": ["b"] }),
        ),
        (
            "user/.claude/settings.json",
            json!({ "permissions": { "deny": ["mcp__b", "mcp__ab"] } }),
        ),
        (
            "user/.claude.json",
            json!({ "projects": { "HERE": { "disabledMcpServers": ["b"] }, "/other": { "disabledMcpServers": ["a"] } } }),
        ),
    ] {
        let project = project().file(".mcp.json", entries.to_string());
        project.write(
            place,
            settings
                .to_string()
                .replace("HERE", &real_path(&project, "")),
        );
        assert_eq!(servers(&project, &[]), ["a"], "{place}");
    }
    let mut gemini = entries.clone();
    gemini["tools"] = json!({ "exclude": ["die", "b__*", "mcp_a_hang", "run_shell_command(rm)"] });
    let project = project().config(gemini);
    assert_eq!(
        listed(project.run(&["tools", "--json"]), "name"),
        ["look", "fail", "reject"]
    );
}

#[test]
fn a_file_that_gives_no_server_says_so() {
    for (name, text, code, said) in [
        (
            "settings.json",
            r#"{ "theme": "dark" }"#,
            0,
            "settings.json gives no server",
        ),
        (
            "a.toml",
            "[mcp_servers.a]\ncommand = 'x'\nenabled = false",
            0,
            "no server that is switched on",
        ),
        (
            "a.yaml",
            "extensions:\n  developer: { type: builtin, enabled: true }",
            0,
            "only its own client can start: developer",
        ),
        ("a.toml", "a = 1\nkey = hush-0123", 2, "on line 2"),
        ("a.yaml", "a: 1\nkey: [hush-0123", 2, "is not valid YAML"),
    ] {
        let ran = Project::script("1")
            .file(name, text)
            .run(&["main.rhai", "--config", name])
            .exits(code)
            .stderr_has(said);
        assert!(!ran.stderr.contains("hush"), "{ran}");
    }
    let project = project().file("user/.codex/config.toml", "[broken");
    project
        .run(&["init"])
        .exits(0)
        .stderr_has("Codex's servers are left out");
}

#[test]
fn an_entry_without_its_type_is_still_a_server_under_any_case_of_the_files_name() {
    for (name, text) in [
        (
            "A.TOML",
            "[mcp_servers.near]\ncommand = 'mcp-run serve --math'",
        ),
        (
            "B.YAML",
            "extensions:\n  near:\n    cmd: mcp-run serve --math",
        ),
        (
            "C.JSON",
            r#"{"mcp": {"near": {"command": ["mcp-run", "serve", "--math"]}}}"#,
        ),
    ] {
        let project = project().file(name, text);
        assert_eq!(servers(&project, &["--config", name]), ["near"], "{name}");
    }
}
