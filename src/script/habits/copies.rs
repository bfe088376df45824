//! In JavaScript and Python, `entry = table[key]` is that entry, and in Rhai a copy of it. So after
//! each change to such a variable, the rewrite puts it back where it came from.

use super::reader::{Expr, Reader};

/// Where a variable's value came from.
#[derive(Clone)]
pub struct Origin {
    /// Such as `table[key]`.
    path: String,
    /// The index of the variable that the path begins with, unless that is one such as `state`.
    root: Option<usize>,
}

impl Reader<'_> {
    fn root_of(&self, at: usize) -> Option<usize> {
        self.find(self.lexer.token(at, &mut |_| ()).text)
    }

    /// Notes that the variable `name` is a copy of `path`, whose root is written at that place.
    pub fn learn_origin(&mut self, name: &str, path: String, at: usize) {
        let (root, variable) = (self.root_of(at), self.find(name));
        if let Some(index) = variable.filter(|index| root < Some(*index)) {
            self.variables[index].origin = Some(Origin { path, root });
        }
    }

    /// Notes that `name` has been given `value`.
    pub fn learn_copy(&mut self, name: &str, value: Expr) {
        let entry = self.entry.take().filter(|(end, _)| *end == value.end);
        let part = Some(self.text(value)).filter(|path| value.is_path && path.contains(['[', '.']));
        match (entry.map(|(_, path)| path).or(part), self.find(name)) {
            (Some(path), _) => self.learn_origin(name, path, value.start),
            (None, Some(index)) => self.variables[index].origin = None,
            (None, None) => {}
        }
    }

    /// Notes that the variable at the root of `expr` is changed in place.
    pub fn learn_change(&mut self, expr: Expr) {
        let mut next = self.root_of(expr.start).filter(|_| expr.is_path);
        self.learned
            .changed
            .extend(next.map(|index| self.variables[index].at));
        while let Some(variable) = next.and_then(|index| self.variables.get(index)) {
            self.learned.changed_within.insert(variable.at);
            let Some(Origin { path, root }) = &variable.origin else {
                return;
            };
            let statement = format!("{path} = {};", variable.name);
            if !self.to_put_back.contains(&statement) {
                self.to_put_back.push(statement);
            }
            next = root.filter(|root| Some(*root) < next);
        }
    }

    /// Whether the variable that is declared at that place is meant to change through a copy of a part.
    pub fn changes_within(&self, at: usize) -> bool {
        self.known.changed_within.contains(&at) && self.is_foreign_file()
    }

    /// Ends a statement with those that put back the copies which it has changed.
    pub fn put_back(&mut self) {
        let statements = std::mem::take(&mut self.to_put_back).join(" ");
        if statements.is_empty() || !self.is_foreign_file() {
            return;
        }
        let has_semicolon = self.draft.text(self.statement, self.end).ends_with(';');
        let semicolon = if has_semicolon { "" } else { ";" };
        self.draft
            .append(self.end, &format!("{semicolon} {statements}"));
        self.note(self.end, "this changes a copy, which has to be put back");
    }
}
