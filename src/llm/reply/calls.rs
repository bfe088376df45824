//! Joins the fragments of streamed calls, however loosely they are framed.

use std::sync::Arc;

use crate::data::tool::Tool;
use crate::llm::json::Nesting;
use crate::llm::names;

/// Empty text stands for a part that was left out.
#[derive(Default)]
pub struct Fragment<'a> {
    pub index: Option<u64>,
    pub id: &'a str,
    pub name: &'a str,
    pub arguments: &'a str,
    /// Gemini's `extra_content`, as JSON.
    pub extra: Option<&'a str>,
}

impl Fragment<'_> {
    pub fn bytes(&self) -> usize {
        self.id.len() + self.name.len() + self.arguments.len() + self.extra.map_or(0, str::len)
    }
}

#[derive(Default)]
pub struct Draft {
    index: Option<u64>,
    nesting: Nesting,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub extra: Option<String>,
    /// The token limit ended it, though its arguments may look whole.
    pub is_cut: bool,
}

enum Relation {
    Continues,
    /// It holds all of the arguments, which were sent before or stood in for by `{}`.
    Restates,
    Separate,
}

#[derive(Default)]
pub struct Calls(pub Vec<Draft>);

impl Calls {
    /// Adds an item of a list of whole calls.
    pub fn add_whole(&mut self, call: &Fragment) {
        let mut draft = Draft {
            index: call.index,
            ..Draft::default()
        };
        draft.extend(call);
        self.0.push(draft);
    }

    pub fn add(&mut self, fragment: &Fragment, tools: &[Arc<Tool>]) {
        let Fragment { id, name, .. } = *fragment;
        if id.is_empty()
            && name.is_empty()
            && fragment.arguments.is_empty()
            && fragment.extra.is_none()
        {
            return;
        }
        let Some(draft) = self.likeliest(fragment) else {
            return self.add_whole(fragment);
        };
        match draft.relation(fragment, tools) {
            Relation::Continues => draft.extend(fragment),
            Relation::Restates => {
                draft.arguments.clear();
                draft.nesting = Nesting::default();
                draft.extend(fragment);
            }
            Relation::Separate if name.is_empty() && id.is_empty() => {
                let name = &draft.name.clone();
                self.add_whole(&Fragment { name, ..*fragment });
            }
            Relation::Separate => self.add_whole(fragment),
        }
    }

    fn likeliest(&mut self, fragment: &Fragment) -> Option<&mut Draft> {
        let same_id = |draft: &Draft| !fragment.id.is_empty() && draft.id == fragment.id;
        let same_index = |draft: &Draft| fragment.index.is_none_or(|i| draft.index == Some(i));
        let drafts = &mut self.0;
        let found = drafts.iter().rposition(|d| same_index(d) && same_id(d));
        let found = found.or_else(|| drafts.iter().rposition(same_index));
        // Some providers count fragments, not calls.
        let found = found.or_else(|| {
            let last = drafts.last()?;
            let anonymous = fragment.name.is_empty() && (fragment.id.is_empty() || same_id(last));
            (anonymous && !last.nesting.is_closed()).then(|| drafts.len() - 1)
        });
        drafts.get_mut(found?)
    }
}

impl Draft {
    /// Some endpoints send a call with nothing in it beside every answer.
    pub fn is_blank(&self) -> bool {
        self.name.trim().is_empty() && matches!(self.arguments.trim(), "" | "{}" | "null")
    }

    fn relation(&self, next: &Fragment, tools: &[Arc<Tool>]) -> Relation {
        let differs = |ours: &str, its: &str| !ours.is_empty() && !its.is_empty() && ours != its;
        if differs(&self.id, next.id) {
            // Some providers make up an id for each fragment.
            let is_tail = next.name.is_empty() && !next.arguments.is_empty();
            return match is_tail && !self.nesting.is_closed() {
                true => Relation::Continues,
                false => Relation::Separate,
            };
        }
        if differs(&self.name, next.name) {
            let joined = format!("{}{}", self.name, next.name);
            let begins = |tool: &Arc<Tool>| names::on_wire(&tool.name).starts_with(&joined);
            return match self.arguments.is_empty() && tools.iter().any(begins) {
                true => Relation::Continues,
                false => Relation::Separate,
            };
        }
        if !next.arguments.trim_start().starts_with('{') {
            return Relation::Continues;
        }
        let is_known = next.name.is_empty() || (!self.id.is_empty() && self.id == next.id);
        if !self.nesting.is_closed() {
            // Some providers send all the arguments so far each time.
            let is_cumulative = self.nesting.is_open()
                && self.arguments.len() > 2
                && next.arguments.starts_with(&self.arguments)
                && !self.arguments.trim_end().ends_with([':', '[', ',']);
            return if is_cumulative {
                Relation::Restates
            } else {
                Relation::Continues
            };
        }
        match is_known && (self.arguments == "{}" || self.arguments == next.arguments) {
            true => Relation::Restates,
            false => Relation::Separate,
        }
    }

    fn extend(&mut self, fragment: &Fragment) {
        if self.id.is_empty() {
            self.id.push_str(fragment.id);
        }
        if self.name != fragment.name {
            self.name.push_str(fragment.name);
        }
        self.arguments.push_str(fragment.arguments);
        if !self.nesting.is_closed() {
            self.nesting.feed(fragment.arguments);
        }
        if let Some(extra) = fragment.extra {
            self.extra = Some(extra.to_owned());
        }
    }
}
