//! A run's errors, as the maps that `catch` reads.

use std::cell::RefCell;
use std::collections::VecDeque;

use rhai::{Dynamic, Map};

use super::values;
use crate::data::error::Error;
use crate::data::secret;

/// A run's latest errors, by the tag on their maps, so that one which is thrown again keeps its
/// place. The map has no line number: sent to a model, it would change with each edit.
#[derive(Default)]
pub struct Thrown(RefCell<VecDeque<(i32, Error)>>);

impl Thrown {
    const KEPT: usize = 64;

    pub fn remember(&self, error: Error) -> Dynamic {
        let mut map = Dynamic::from_map(to_map(&error));
        let mut kept = self.0.borrow_mut();
        let tag = kept.back().map_or(1, |(tag, _)| tag.wrapping_add(1));
        if kept.len() == Self::KEPT {
            kept.pop_front();
        }
        kept.push_back((tag, error));
        map.set_tag(tag);
        map
    }

    pub fn recall(&self, thrown: &Dynamic) -> Option<Error> {
        let kept = self.0.borrow();
        let (_, error) = kept.iter().find(|(tag, _)| *tag == thrown.tag())?;
        let original = values::to_json(&to_map(error).into()).ok()?;
        values::equals_json(thrown, &original).then(|| error.clone())
    }
}

pub fn to_map(error: &Error) -> Map {
    let kind = serde_json::to_value(error.kind).unwrap_or_default();
    let text = |text: &str| Dynamic::from(secret::redact(text).into_owned());
    let fields = [
        ("kind", Some(values::from_json(&kind))),
        ("message", Some(text(&error.message))),
        ("hint", error.hint.as_deref().map(text)),
        ("status", error.status.map(|code| i64::from(code).into())),
        ("data", error.data.as_ref().map(values::from_json)),
    ];
    let present = fields.map(|(key, value)| Some((key.into(), value?)));
    present.into_iter().flatten().collect()
}
