//! Validation in bounded time. Under a recursive `anyOf`, each level of a value can multiply the work,
//! so a schema with references is first tried as a copy that counts each one followed, and gives up.

use std::cell::Cell;

use jsonschema::{Keyword, ValidationError, ValidationOptions};
use serde_json::{Value, json};

const STEP: &str = "x-mcp-run-step";
const STEPS: usize = 100_000;
const STEPS_A_PART: usize = 100;
const FAULTS_SHOWN: usize = 5;

thread_local! {
    /// What is left, and whether a step costs the size of its value, which a fault holds a copy of.
    static BUDGET: Cell<(usize, bool)> = const { Cell::new((0, false)) };
}

pub struct Validator {
    plain: jsonschema::Validator,
    counting: Option<jsonschema::Validator>,
}

impl Validator {
    pub fn new(
        schema: &Value,
        options: ValidationOptions,
    ) -> Result<Self, ValidationError<'static>> {
        let mut copy = schema.clone();
        // The oldest drafts have no `if`.
        if let Some(root) = copy.as_object_mut() {
            root.retain(|key, draft| {
                key != "$schema"
                    || !draft
                        .as_str()
                        .is_some_and(|it| it.contains("draft-04") || it.contains("draft-06"))
            });
        }
        let counting = count_references(&mut copy).then(|| {
            let options = options
                .clone()
                .with_keyword(STEP, |_, _, _| Ok(Box::new(Step)));
            options.build(&copy).ok()
        });
        Ok(Self {
            plain: options.build(schema)?,
            counting: counting.flatten(),
        })
    }

    pub fn is_valid(&self, value: &Value) -> bool {
        self.can_decide(value) && self.plain.is_valid(value)
    }

    /// The first few ways in which `value` does not fit.
    pub fn faults(
        &self,
        value: &Value,
        describe: impl Fn(&ValidationError) -> String,
    ) -> Vec<String> {
        if !self.can_decide(value) {
            return vec![format!(
                "checking it takes more than the limit of {STEPS} steps, and {STEPS_A_PART} for each of its parts"
            )];
        } else if self.plain.is_valid(value) {
            return Vec::new();
        }
        if !self.stays_within((STEPS + 4 * size(value), true), |it| {
            it.iter_errors(value).for_each(drop)
        }) {
            return vec!["it nests too deeply to say where".to_owned()];
        }
        let faults = self.plain.iter_errors(value).map(|fault| describe(&fault));
        faults.take(FAULTS_SHOWN).collect()
    }

    fn can_decide(&self, value: &Value) -> bool {
        self.counting.is_none()
            || self.stays_within((STEPS + STEPS_A_PART * size(value), false), |it| {
                _ = it.is_valid(value)
            })
    }

    fn stays_within(
        &self,
        budget: (usize, bool),
        work: impl FnOnce(&jsonschema::Validator),
    ) -> bool {
        BUDGET.set(budget);
        self.counting.as_ref().map(work);
        BUDGET.get().0 > 0
    }
}

/// Holds for any value, until the budget is spent.
struct Step;

impl<'i> Keyword<'i> for Step {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        self.is_valid(value)
            .then_some(())
            .ok_or_else(|| ValidationError::custom("no steps are left"))
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        let (left, by_size) = BUDGET.get();
        let left = left.saturating_sub(if by_size && left > 0 { size(value) } else { 1 });
        BUDGET.set((left, by_size));
        left > 0
    }
}

/// Has each reference followed only while steps are left, and gives whether there is any.
fn count_references(schema: &mut Value) -> bool {
    let keywords = match schema {
        Value::Array(items) => {
            return items
                .iter_mut()
                .map(count_references)
                .filter(|found| *found)
                .count()
                > 0;
        }
        Value::Object(keywords) => keywords,
        _ => return false,
    };
    let mut found = keywords
        .values_mut()
        .map(count_references)
        .filter(|found| *found)
        .count()
        > 0;
    for key in ["$ref", "$dynamicRef", "$recursiveRef"] {
        if keywords.get(key).is_some_and(Value::is_string) {
            let counted =
                json!({ "if": { STEP: true }, "then": { key: keywords.shift_remove(key) } });
            if let Value::Array(all) = keywords.entry("allOf").or_insert(json!([])) {
                all.push(counted);
            }
            found = true;
        }
    }
    found
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 64,
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.values().map(size).sum(),
        _ => 0,
    }
}
