//! The things that a user does.

use std::collections::HashMap;
use std::fs::{self, File};
use std::time::Duration;

use fastrand::Rng;
use nix::sys::signal::Signal;
use serde_json::json;

use super::audit::{ANSWER, Audit, WRITES, writes_named_in, writes_of};
use crate::batch::records;

use crate::support::servers::{ledger, logged};
use crate::support::{Project, Ran, Running, wait_until};

const ROWS: usize = 6;
const ZONES: [&str; 2] = ["America/New_York", "Europe/Berlin"];
const PASSWORDS: [&str; 3] = ["postgres", "rotated-pa55word", "another-pa55word"];
const SCRIPT: &str = r#"
    fn send(row, write) {
        let text = `GREETING ${row.text}`;
        try {
            return mcp.call("send", #{ what: `${row.id}.${write}`, text: text, receipt: true }).data.receipt;
        } catch (error) {
            if error.kind != "refused" { throw error; }
        }
        "refused"
    }
    let row = input;
    let found = mcp.call("read", #{ what: row.id, receipt: true }).data.receipt;
    [found, send(row, 1)] + parallel([2, 3], |write| send(row, write))
"#;

pub struct User {
    seed: u64,
    random: Rng,
    project: Project,
    audit: Audit,
    folder: String,
    /// Id, text and note. The script sends the text, and ignores the note.
    rows: Vec<[String; 3]>,
    greeting: String,
    server: String,
    zone: &'static str,
    password: &'static str,
    output: String,
    /// Each output as it was last seen.
    outputs: HashMap<String, String>,
    flags: Vec<String>,
    is_named_from_the_start: bool,
    is_keyed_from_the_start: bool,
    has_pruned: bool,
    /// Does not approve all of a plan.
    is_picky: bool,
    /// What the last command said.
    said: String,
    /// Makes new names.
    count: usize,
    history: String,
}

impl Drop for User {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("SEEDS={} did this:\n{}", self.seed, self.history);
        }
    }
}

impl User {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut user = Self {
            seed,
            is_named_from_the_start: random.u8(..3) == 0,
            is_keyed_from_the_start: random.u8(..3) == 0,
            random,
            project: Project::new().file("log.lock", ""),
            audit: Audit::default(),
            folder: "work".into(),
            rows: Vec::new(),
            greeting: "Hello".into(),
            server: "ledger".into(),
            zone: ZONES[0],
            password: PASSWORDS[0],
            output: "out.jsonl".into(),
            outputs: HashMap::new(),
            flags: Vec::new(),
            has_pruned: false,
            is_picky: true,
            said: String::new(),
            count: 0,
            history: String::new(),
        };
        user.audit.plans = (seed % 3 == 2).then(Default::default);
        if user.is_named_from_the_start {
            user.add_flag("--name", "filing");
        }
        if user.is_keyed_from_the_start {
            user.add_flag("--key", "id");
        }
        (0..ROWS).for_each(|_| user.add_row());
        user.save_script();
        user.save_config();
        user.save_rows();
        user
    }

    /// Changes something, and runs a command.
    pub fn step(&mut self) {
        if self.random.u8(..5) < 2 && self.follow_a_hint() {
            return;
        }
        for _ in 0..self.random.u8(..3) {
            self.change_something();
        }
        let mut args = self.batch_command();
        match self.random.u8(..8) {
            0 => args.extend(["--limit".into(), self.random.usize(1..ROWS).to_string()]),
            1 => args.extend(["--max-errors".into(), "2".into()]),
            2 => args = vec!["resume".into()],
            _ => {}
        }
        let disturbed = self.random.u8(..4) > 0;
        self.run(&args, disturbed);
        if let Some(apply) = self.apply_command().filter(|_| self.random.u8(..4) > 0) {
            if self.random.u8(..4) == 0 {
                self.change_something();
            }
            let disturbed = self.random.bool();
            self.run(&apply, disturbed);
        }
    }

    /// For the plan that the last command wrote.
    fn apply_command(&self) -> Option<Vec<String>> {
        let (_, rest) = self.said.split_once("and `mcp-run apply ")?;
        Some(vec!["apply".into(), rest.split_once('`')?.0.into()])
    }

    /// Settles what is left, after which every row must have been sent.
    pub fn finish(&mut self) {
        self.is_picky = false;
        let mut args = self.batch_command();
        let is_settled = (0..6 * WRITES).any(|_| {
            let ran = self.run(&args, false);
            args = self.batch_command();
            if let Some(apply) = self.apply_command() {
                args = apply;
                return false;
            } else if ran.code == Some(2) {
                self.move_output_away();
            } else if !self.said.contains("go on with the rows not done") {
                return ran.code == Some(0) || (self.has_pruned && self.said.contains("pruned"));
            }
            match self.audit.plans {
                // What a halt names is sent by `resume`, and what is new is planned.
                Some(_) if self.said.contains("--repeat-writes") => {
                    args = vec!["resume".into(), "--repeat-writes".into()]
                }
                Some(_) => {}
                None => args.push("--repeat-writes".into()),
            }
            false
        });
        assert!(is_settled, "the batch never ends");
        for write in self.rows.iter().flat_map(|[id, ..]| writes_of(id)) {
            assert!(
                self.audit.has_arrived(&write) || self.audit.was_deleted(&write),
                "the write {write} was lost"
            );
        }
    }

    fn batch_command(&mut self) -> Vec<String> {
        let jobs = self.random.usize(1..5).to_string();
        let words = [
            "batch",
            "main.rhai",
            "rows.csv",
            "-o",
            &self.output,
            "-j",
            &jobs,
        ];
        let mut args = [&words.map(str::to_owned), &self.flags[..]].concat();
        if self.audit.plans.is_some() {
            args.extend(["--plan".into(), self.new_name("plan") + ".jsonl"]);
        }
        args
    }

    fn run(&mut self, args: &[String], disturbed: bool) -> Ran {
        self.history += &format!("$ mcp-run {}\n", args.join(" "));
        if let Some(plans) = self.audit.plans.as_mut().filter(|_| args[0] == "apply") {
            plans.review(
                &self.project.path(&self.folder).join(&args[1]),
                self.is_picky,
                &mut self.random,
            );
        }
        let ids = Vec::from_iter(self.rows.iter().map(|[id, ..]| id.clone()));
        let mut command = self.project.command(&[]);
        command
            .args(args)
            .current_dir(self.project.path(&self.folder));
        let ran = match disturbed {
            true => self.disturb(command),
            false => Running::start(command).wait(),
        };
        self.history += &format!("{}{}exit {:?}\n", ran.stdout, ran.stderr, ran.code);
        // A server whose client was killed may still be reading calls.
        File::open(self.project.path("log.lock"))
            .unwrap()
            .lock()
            .unwrap();
        assert!(!ran.stderr.contains("panicked") && !ran.stderr.contains("cannot use the journal"));
        self.audit
            .check_command(args, &ran, &ids, &logged(self.project.path("log")));
        self.check_outputs();
        if args[0] == "batch" && ran.code == Some(0) {
            let limit = args.iter().skip_while(|arg| *arg != "--limit").nth(1);
            let limit = limit.map_or(usize::MAX, |limit| limit.parse().unwrap());
            let output = args.iter().skip_while(|arg| *arg != "-o").nth(1).unwrap();
            let records = records(&self.outputs[output]);
            let done = records.iter().filter(|record| record["error"].is_null());
            assert!(
                done.map(|record| &record["input"]["id"])
                    .eq(ids.iter().take(limit)),
                "a row is missing"
            );
        }
        self.said.clone_from(&ran.stderr);
        ran
    }

    fn check_outputs(&mut self) {
        for file in self.project.path(&self.folder).read_dir().unwrap() {
            let name = file.unwrap().file_name().into_string().unwrap();
            if !name.starts_with("out") {
                continue;
            }
            let text = self.project.read(&format!("{}/{name}", self.folder));
            if self.outputs.insert(name.clone(), text.clone()).as_ref() != Some(&text) {
                self.audit.check_output(&name, &records(&text));
            }
        }
    }

    /// Runs `command`, and makes something go wrong while it does.
    fn disturb(&mut self, command: std::process::Command) -> Ran {
        let signals = [
            Signal::SIGKILL,
            Signal::SIGKILL,
            Signal::SIGINT,
            Signal::SIGTERM,
            Signal::SIGHUP,
        ];
        let signal = self.random.choice(signals).unwrap();
        let fault = self
            .random
            .choice(["hold", "hold", "hold", "error", "die", "late"])
            .unwrap();
        let (after, delay, edits) = (
            self.random.usize(1..8),
            self.random.u64(..200),
            self.random.u8(..4) == 0,
        );
        self.history += &format!(
            "# {fault} after {after} writes or {delay} ms; {signal}, or an edit: {edits}\n"
        );
        let (planned, held) = (
            self.project.path("log.fault"),
            self.project.path("log.held"),
        );
        fs::write(&planned, format!("{fault} {after}")).unwrap();
        let mut running = Running::start(command);
        if fault == "hold" {
            wait_until("the server holds a write", || {
                held.exists() || running.has_exited()
            });
            match edits {
                true => self.sort_rows(),
                false => running.signal(signal),
            }
            let _ = fs::remove_file(&held);
        } else if fault == "late" {
            // Anywhere at all, such as while the store is opened or the output is renamed.
            std::thread::sleep(Duration::from_millis(delay));
            running.signal(signal);
        }
        let ran = running.wait();
        let _ = (fs::remove_file(planned), fs::remove_file(held));
        ran
    }

    fn change_something(&mut self) {
        let row = self.random.usize(..self.rows.len());
        let what = match self.random.u8(..13) {
            0 => {
                self.save_script();
                "edit a comment in the script"
            }
            1 => {
                self.greeting = self.new_name("Dear");
                self.save_script();
                self.audit.forget_values(None);
                "reword the writes"
            }
            2 => {
                self.sort_rows();
                "sort the rows"
            }
            3 => {
                self.add_row();
                self.save_rows();
                "add a row"
            }
            4 if self.rows.len() > 2 => {
                self.rows.remove(row);
                self.save_rows();
                "remove a row"
            }
            4 | 5 => {
                let column = self.random.usize(1..3);
                self.rows[row][column] = self.new_name("corrected");
                self.save_rows();
                let id = &self.rows[row][0];
                self.audit.forget_values(Some(id));
                if !self.is_keyed_from_the_start {
                    self.audit.edited.insert(id.clone());
                }
                "correct a cell"
            }
            6 => {
                self.output = format!("out{}.jsonl", self.random.u8(..2));
                self.audit.has_changed_output |= !self.is_named_from_the_start;
                "choose another output"
            }
            7 => {
                let moved = self.new_name("moved");
                fs::rename(self.project.path(&self.folder), self.project.path(&moved)).unwrap();
                self.folder = moved;
                "move the folder"
            }
            8 => {
                self.zone = self.random.choice(ZONES).unwrap();
                self.password = self.random.choice(PASSWORDS).unwrap();
                self.save_config();
                "change a setting, and rotate a secret"
            }
            9 => {
                self.server = self.new_name("server");
                self.save_config();
                "rename the server"
            }
            10 => {
                self.move_output_away();
                "move the output away"
            }
            _ => {
                self.has_pruned = true;
                self.run(&["runs", "--prune", "0"].map(str::to_owned), false)
                    .exits(0);
                "prune"
            }
        };
        self.history += &format!("# {what}\n");
    }

    /// Gives whether the last command had one.
    fn follow_a_hint(&mut self) -> bool {
        let said = self.said.clone();
        let quoted = said
            .lines()
            .flat_map(|line| line.split('`').skip(1).step_by(2));
        let mut hints = Vec::from_iter(
            quoted.filter(|hint| hint.starts_with("mcp-run ") || hint.starts_with("--")),
        );
        hints.extend(
            said.to_lowercase()
                .contains("move it away")
                .then_some("move it away"),
        );
        let Some(hint) = self.random.choice(hints) else {
            return false;
        };
        self.history += &format!("# follow the hint: {hint}\n");
        let words = shell_words::split(hint).unwrap();
        let args = match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["mcp-run", ..] => self.command_in_hint(&said, hint, &words[1..]),
            ["--name", _] => {
                self.add_flag("--name", "filing");
                // The name may go to another batch than the output came from.
                self.audit.forget_values(None);
                self.batch_command()
            }
            ["--key", _] => {
                self.add_flag("--key", "id");
                self.batch_command()
            }
            _ => {
                self.move_output_away();
                self.batch_command()
            }
        };
        let disturbed = self.random.u8(..3) == 0;
        self.run(&args, disturbed);
        true
    }

    fn command_in_hint(&mut self, said: &str, hint: &str, words: &[String]) -> Vec<String> {
        let has = |flag| words.iter().any(|word| word == flag);
        if has("--fresh") {
            let line = said.lines().find(|line| line.contains(hint)).unwrap();
            assert!(
                line.contains("writes"),
                "this hint does not say what it sends: {line}"
            );
        }
        if !has("--repeat-writes") && !has("--answer") {
            let file = self.new_name("plan") + ".jsonl";
            // A batch that is done is no longer held to its plans.
            if has("--fresh") && !has("--plan") && self.audit.plans.is_some() {
                return [words, &["--plan".into(), file]].concat();
            }
            return words
                .iter()
                .map(|word| word.replace("FILE", &file))
                .collect();
        }
        let listed = self.run(&["runs".into(), words[1].clone()], false).stdout;
        let why = listed.split_once("Error:").map_or(&*listed, |(_, why)| why);
        // An honest user answers only for writes that did arrive.
        if has("--answer") && !writes_named_in(why).all(|write| self.audit.has_arrived(write)) {
            return vec!["resume".into(), words[1].clone(), "--repeat-writes".into()];
        }
        words
            .iter()
            .map(|word| word.replace("TEXT", ANSWER))
            .collect()
    }

    fn add_flag(&mut self, flag: &str, value: &str) {
        if !self.flags.iter().any(|given| given == flag) {
            self.flags.extend([flag.into(), value.into()]);
        }
    }

    fn new_name(&mut self, stem: &str) -> String {
        self.count += 1;
        format!("{stem}{}", self.count)
    }

    /// Its cells hold what is also in the server's `env`.
    fn add_row(&mut self) {
        let text = format!("meet in {}", self.random.choice(ZONES).unwrap());
        let note = format!("use {}", self.random.choice(PASSWORDS).unwrap());
        let row = [self.new_name("row"), text, note];
        self.rows.insert(self.random.usize(..=self.rows.len()), row);
    }

    fn sort_rows(&mut self) {
        self.random.shuffle(&mut self.rows);
        self.save_rows();
    }

    fn move_output_away(&mut self) {
        let _ = fs::remove_file(self.project.path(&self.folder).join(&self.output));
        self.outputs.remove(&self.output);
    }

    fn save_rows(&mut self) {
        let lines = self.rows.iter().map(|row| row.join(",") + "\n");
        self.save(
            "rows.csv",
            "id,text,note\n".to_owned() + &String::from_iter(lines),
        );
    }

    fn save_script(&mut self) {
        let comment = self.new_name("// version ");
        self.save(
            "main.rhai",
            comment + &SCRIPT.replace("GREETING", &self.greeting),
        );
    }

    fn save_config(&mut self) {
        let mut server = ledger(self.project.path("log"));
        server["env"] = json!({ "TZ": self.zone, "POSTGRES_PASSWORD": self.password });
        self.save(
            "mcp.json",
            json!({ "mcpServers": { &self.server: server } }).to_string(),
        );
    }

    /// In place or by rename, as editors do.
    fn save(&mut self, name: &str, text: String) {
        let path = format!("{}/{name}", self.folder);
        if self.random.bool() {
            return self.project.write(&path, text);
        }
        self.project.write(&format!("{path}~"), text);
        fs::rename(
            self.project.path(&format!("{path}~")),
            self.project.path(&path),
        )
        .unwrap();
    }
}
