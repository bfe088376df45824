//! `mcp-run init`

use std::fs::{self, File};
use std::io::{ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Command;
use crate::config::clients::{self, Found};
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::ui::{Event, Question, Ui, yes_or_no};
use crate::modes::serve::bundled;
use crate::script;
use crate::terminal::{Terminal, one_line, write_stdout};

const CONFIG: &str = "mcp.json";
const STARTER: [&str; 2] = ["agent.rhai", "agent_test.rhai"];
const FIRST_RUN: &str = r#"mcp-run scripts/agent.rhai "What is 1034.32423 times 235326?""#;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// Where to write it. Files that exist are left as they are
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Take this server from your other MCP clients, without asking; `all` takes every one
    #[arg(long, value_name = "SERVER", value_delimiter = ',')]
    import: Vec<String>,
    /// Also write all the bundled scripts, with their prompts and tests
    #[arg(long)]
    examples: bool,
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    let Args {
        folder,
        import,
        examples,
    } = args;
    let has_config = folder.join(CONFIG).exists();
    if has_config && !import.is_empty() {
        let message = format!("{CONFIG} exists, and init changes no file");
        return Err(Error::new(Kind::Usage, message).with_hint("move it away, and run this again"));
    }
    let (mut taken, mut left) = (Vec::new(), Vec::new());
    if !has_config {
        let mut warnings = Vec::new();
        let found = clients::find(&folder, &mut warnings);
        warnings
            .iter()
            .for_each(|warning| command.terminal.show(Event::Warning(warning)));
        (taken, left) = choose(found, &import, &command.terminal).await?;
    }

    let mut files = vec![
        (".gitignore".to_owned(), ".env\n".to_owned()),
        (
            ".env.example".to_owned(),
            include_str!("env.example").to_owned(),
        ),
        ("AGENTS.md".to_owned(), script::guide()),
    ];
    // An mcp.json would hide the project's own .mcp.json, which works as it is.
    if !folder.join(".mcp.json").exists() || has_config || !taken.is_empty() {
        files.insert(0, (CONFIG.to_owned(), format!("{:#}\n", config(&taken))));
    }
    let scripts = bundled::files("").into_iter();
    let scripts = scripts.filter(|(path, _)| match examples {
        true => !path.starts_with("math/"),
        false => STARTER.contains(&path.as_str()),
    });
    files.extend(scripts.map(|(path, text)| (format!("scripts/{path}"), text)));

    let mut report = String::new();
    for (name, text) in files {
        let verb = if create(&folder.join(&name), &text)? {
            "wrote"
        } else {
            "kept "
        };
        report += &format!("{verb} {name}\n");
    }
    report += &advice(&folder, &taken, &left);
    if !examples {
        report += "`mcp-run init --examples` adds the other bundled scripts.\n";
    }
    write_stdout(&crate::terminal::safe(&report))?;
    Ok(0)
}

/// The servers to take, and the rest.
async fn choose(
    found: Vec<Found>,
    import: &[String],
    terminal: &Terminal,
) -> Result<(Vec<Found>, Vec<Found>)> {
    let names: Vec<_> = found.iter().map(|server| server.name.as_str()).collect();
    if let Some(name) = (import.iter()).find(|n| *n != "all" && !names.contains(&n.as_str())) {
        let message = format!("none of your other MCP clients has a server `{name}`");
        let hint = match names.as_slice() {
            [] => "no servers were found at all".to_owned(),
            _ => format!("they have: {}", names.join(", ")),
        };
        return Err(Error::new(Kind::Usage, message).with_hint(hint));
    }
    let (mut taken, mut left) = (Vec::new(), Vec::new());
    for server in found {
        let wanted = if import.is_empty() && std::io::stdin().is_terminal() {
            let question = format!("Add {}?", describe(&server));
            let answer = terminal.ask(Question::Confirm(&question)).await;
            answer.as_deref().and_then(yes_or_no) == Some(true)
        } else {
            (import.iter()).any(|name| name == "all" || *name == server.name)
        };
        if wanted { &mut taken } else { &mut left }.push(server);
    }
    Ok((taken, left))
}

fn describe(server: &Found) -> String {
    format!("{} from {}", one_line(&server.name, 60), server.client)
}

fn config(taken: &[Found]) -> Value {
    let math = json!({ "command": "mcp-run", "args": ["serve", "--math"] });
    let mut config = json!({ "mcpServers": { "math": math } });
    let mut inputs = Vec::new();
    for server in taken {
        config["mcpServers"][&server.name] = server.entry.clone();
        for input in &server.inputs {
            if !inputs.contains(input) {
                inputs.push(input.clone());
            }
        }
    }
    if !inputs.is_empty() {
        config["inputs"] = inputs.into();
    }
    config
}

/// False if something of that name is there already.
fn create(path: &Path, text: &str) -> Result<bool> {
    let failed = || format!("cannot write {}", path.display());
    fs::create_dir_all(path.parent().unwrap_or(path)).context(Kind::Store, failed)?;
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        file => (file.and_then(|mut file| file.write_all(text.as_bytes())))
            .map(|()| true)
            .context(Kind::Store, failed),
    }
}

fn advice(folder: &Path, taken: &[Found], left: &[Found]) -> String {
    let mut text = String::new();
    for server in taken {
        text += &format!("\nAdded {}.\n", describe(server));
        if !server.variables.is_empty() {
            let file = server.file.display();
            text += &format!("Its secrets were not copied. Set these in .env, from {file}:\n");
        }
        for (variable, place) in &server.variables {
            text += &format!("  {variable}  ({place})\n");
        }
    }
    if !left.is_empty() {
        text += "\nYour other MCP clients have these servers, which were not added:\n";
        for server in left {
            text += &format!("  {} ({})\n", describe(server), server.file.display());
        }
        text += "Use one of those files with --config, or start a project with --import NAME.\n";
    }
    let ignored = fs::read_to_string(folder.join(".gitignore")).unwrap_or_default();
    if !ignored
        .lines()
        .any(|line| line.trim_end_matches('*').ends_with(".env"))
    {
        text += "\nAdd .env to .gitignore before you put a key in it.\n";
    }
    text += "\nTry it:\n";
    if folder != Path::new(".") {
        text += &format!("  cd {}\n", shell_words::quote(&folder.to_string_lossy()));
    }
    text + &*format!(
        "  mcp-run test\n  {FIRST_RUN}\n\nWith no model named, that run downloads a small one. \
         To use a better one, see .env.example.\n"
    )
}
