//! Fields of an event, borrowed from its text. Providers disagree on their types, so each stays
//! raw JSON until it is read.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::MAX_CALLS;

/// A field of any type. Null counts as absent.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a>(Option<&'a RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Option::deserialize(input).map(Self)
    }
}

impl<'a> Raw<'a> {
    pub fn json(self) -> Option<&'a str> {
        self.0.map(RawValue::get)
    }

    /// A string's text; any other value as JSON; nothing if absent.
    pub fn text(self) -> serde_json::Result<Cow<'a, str>> {
        let json = self.json().unwrap_or_default();
        match json
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
        {
            Some(inside) if inside.contains('\\') => serde_json::from_str(json).map(Cow::Owned),
            Some(inside) => Ok(Cow::Borrowed(inside)),
            None => Ok(Cow::Borrowed(json)),
        }
    }

    pub fn number(self) -> Option<f64> {
        let number: f64 = self.json()?.trim_matches('"').parse().ok()?;
        (number.is_finite() && number >= 0.0).then_some(number)
    }

    pub fn starts_with(self, opening: char) -> bool {
        self.json().is_some_and(|json| json.starts_with(opening))
    }

    /// Whether it holds more than an empty value.
    pub fn says_something(self) -> bool {
        !matches!(self.json(), None | Some("\"\"" | "{}" | "[]" | "false"))
    }

    pub fn parse<T: Deserialize<'a>>(self) -> serde_json::Result<T> {
        serde_json::from_str(self.json().unwrap_or("null"))
    }

    /// Its fields if it is an object, and otherwise none.
    pub fn fields<T: Deserialize<'a> + Default>(self) -> T {
        let object = self.starts_with('{').then(|| self.parse().ok());
        object.flatten().unwrap_or_default()
    }

    /// Its items if it is a list, and otherwise none.
    pub fn items(self) -> serde_json::Result<Vec<Self>> {
        match self.starts_with('[') {
            true => self.parse().map(|items: Few<Self>| items.0),
            false => Ok(Vec::new()),
        }
    }
}

/// A list that cannot take much more memory than its text did.
pub struct Few<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Few<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Few<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Few<T>, A::Error> {
                let mut items = Vec::with_capacity(1);
                while let Some(item) = list.next_element()? {
                    if items.len() == MAX_CALLS {
                        return Err(de::Error::custom(TOO_LONG));
                    }
                    items.push(item);
                }
                Ok(Few(items))
            }
        }

        input.deserialize_seq(Items(PhantomData))
    }
}

pub const TOO_LONG: &str = "too long a list";

/// Declares the fields of an event that are read. Each is `Raw` unless it is given a type.
macro_rules! fields {
    ($name:ident<$life:lifetime> { $($field:ident $(: $kind:ty)?),* $(,)? }) => {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, bound(deserialize = "'de: 'a"))]
        struct $name<$life> {
            $($field: fields!(@kind $life $($kind)?)),*
        }
    };
    (@kind $life:lifetime) => { $crate::llm::reply::Raw<$life> };
    (@kind $life:lifetime $kind:ty) => { $kind };
}
pub(crate) use fields;
