//! What a user who plans does to a plan, and what they have approved by applying it.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use fastrand::Rng;
use serde_json::Value;

use crate::batch::records;

#[derive(Default)]
pub struct Plans {
    /// The `what` and `text` of each line that was left as it was.
    approved: HashSet<[Value; 2]>,
    /// The `what` of each line that was deleted.
    pub deleted: HashSet<String>,
}

fn write(arguments: &Value) -> [Value; 2] {
    ["what", "text"].map(|name| arguments[name].clone())
}

impl Plans {
    /// Call before `file` is applied. It sorts the lines, and if `is_picky` deletes and edits a few.
    pub fn review(&mut self, file: &Path, is_picky: bool, random: &mut Rng) {
        let Ok(text) = fs::read_to_string(file) else {
            return;
        };
        let mut lines = records(&text);
        random.shuffle(&mut lines);
        lines.retain_mut(|line| {
            let arguments = &mut line["arguments"];
            match random.u8(..10) {
                0 if is_picky => {
                    self.deleted
                        .insert(arguments["what"].as_str().unwrap().to_owned());
                    return false;
                }
                1 if is_picky => arguments["text"] = "edited in the plan".into(),
                _ => drop(self.approved.insert(write(arguments))),
            }
            true
        });
        fs::write(
            file,
            String::from_iter(lines.iter().map(|line| format!("{line}\n"))),
        )
        .unwrap();
    }

    pub fn check_arrival(&self, arguments: &Value) {
        let is_approved =
            self.approved.contains(&write(arguments)) && arguments["text"] != "edited in the plan";
        assert!(
            is_approved,
            "{arguments} arrived, and was in no applied plan"
        );
    }
}
