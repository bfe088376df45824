//! Writes JSON straight from the borrowed history, with no tree in between.

use serde::Serialize;

use crate::data::digest::write_json;
use crate::data::message::JsonMap;

/// An object being written. `extra` fields replace ours, or remove them if null.
pub struct Object<'a> {
    out: &'a mut Vec<u8>,
    extra: Option<&'a JsonMap>,
    is_empty: bool,
}

impl<'a> Object<'a> {
    pub fn write(out: &mut Vec<u8>, fields: impl FnOnce(&mut Object)) {
        Self::with_extra(out, None, fields);
    }

    pub fn with_extra(
        out: &mut Vec<u8>,
        extra: Option<&JsonMap>,
        fields: impl FnOnce(&mut Object),
    ) {
        out.push(b'{');
        let mut object = Object {
            out,
            extra,
            is_empty: true,
        };
        fields(&mut object);
        for (key, value) in object.extra.take().into_iter().flatten() {
            object.optional(key, Some(value).filter(|value| !value.is_null()));
        }
        out.push(b'}');
    }

    /// Where to write the field's value, unless `extra` has that field.
    fn key(&mut self, key: &str) -> Option<&mut Vec<u8>> {
        if self.extra.is_some_and(|extra| extra.contains_key(key)) {
            return None;
        }
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        write_json(&key, self.out);
        self.out.push(b':');
        Some(self.out)
    }

    pub fn field(&mut self, key: &str, value: impl Serialize) {
        if let Some(out) = self.key(key) {
            write_json(&value, out);
        }
    }

    pub fn optional(&mut self, key: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.field(key, value);
        }
    }

    pub fn object(&mut self, key: &str, fields: impl FnOnce(&mut Object)) {
        if let Some(out) = self.key(key) {
            Object::write(out, fields);
        }
    }

    pub fn list(&mut self, key: &str, items: impl FnOnce(&mut List)) {
        if let Some(out) = self.key(key) {
            out.push(b'[');
            items(&mut List {
                out,
                is_empty: true,
            });
            out.push(b']');
        }
    }
}

pub struct List<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl List<'_> {
    fn next(&mut self) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        self.out
    }

    pub fn value(&mut self, value: impl Serialize) {
        write_json(&value, self.next());
    }

    pub fn object(&mut self, fields: impl FnOnce(&mut Object)) {
        Object::write(self.next(), fields);
    }

    /// Adds an object that starts with its `type`.
    pub fn typed(&mut self, kind: &str, fields: impl FnOnce(&mut Object)) {
        self.object(|object| {
            object.field("type", kind);
            fields(object);
        });
    }

    /// All of the body that has been written so far.
    pub fn written(&self) -> &[u8] {
        self.out
    }

    /// Adds a field to the object that was written last, if any was.
    pub fn amend_last(&mut self, key: &str, value: impl Serialize) {
        if !self.is_empty && self.out.pop_if(|last| *last == b'}').is_some() {
            let (out, extra) = (&mut *self.out, None);
            Object {
                out,
                extra,
                is_empty: false,
            }
            .field(key, value);
            self.out.push(b'}');
        }
    }
}
