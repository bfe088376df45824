//! The names and signatures of the functions that we give scripts.

use super::signature::Signature;

/// What only a script's body sees.
pub const BODY_VARIABLES: [&str; 3] = ["input", "attachments", "state"];

pub struct Catalog {
    /// The variables that are seen everywhere and have methods, such as `llm`.
    pub globals: Vec<&'static str>,
    pub all: Vec<Signature>,
}

impl Catalog {
    pub fn global(&self, name: &str) -> Option<&'static str> {
        self.globals.iter().copied().find(|global| *global == name)
    }

    /// Of a global's methods, or of the plain functions.
    pub fn signatures(&self, global: Option<&str>) -> impl Iterator<Item = &Signature> {
        self.all.iter().filter(move |form| form.owner == global)
    }

    /// Of the methods of values such as dates.
    pub fn value_methods(&self) -> impl Iterator<Item = &Signature> {
        let is_value = |owner| self.global(owner).is_none();
        self.all
            .iter()
            .filter(move |form| form.owner.is_some_and(is_value))
    }

    pub fn has_method(&self, global: &str, name: &str) -> bool {
        self.signatures(Some(global)).any(|form| form.name == name)
    }

    /// Undoes [`unique_name`].
    pub fn written_name<'a>(&self, name: &'a str) -> &'a str {
        match name.split_once('.') {
            Some((global, method)) if self.global(global).is_some() => method,
            _ => name,
        }
    }
}

/// A name for a global's method that is no keyword and no script's function. Rhai's messages show it.
pub fn unique_name(global: &str, method: &str) -> String {
    format!("{global}.{method}")
}
