//! Signatures as the reference shows them: `mcp.call(tool: string, arguments?: map) -> result`.

use std::any::TypeId;
use std::ops::{Range, RangeInclusive};

use rhai::{Array, Dynamic, FnPtr, ImmutableString, Map};

pub struct Signature {
    pub text: &'static str,
    /// The global, or the type of value, whose method it is.
    pub owner: Option<&'static str>,
    pub name: &'static str,
    pub parameters: Vec<Parameter>,
    /// The name of a type or of a shape, such as `reply` or `[tool]`.
    pub gives: &'static str,
}

pub struct Parameter {
    pub name: &'static str,
    pub types: Vec<&'static str>,
    /// It may be left out, or be `()`.
    pub optional: bool,
}

impl Signature {
    pub fn parse(text: &'static str) -> Self {
        let (path, rest) = text.split_once('(').expect("a signature has parameters");
        let (parameters, rest) = rest.split_once(')').expect("its parameters end");
        let parameters = parameters.split(", ").filter_map(|parameter| {
            let (name, types) = parameter.split_once(": ")?;
            Some(Parameter {
                name: name.trim_end_matches('?'),
                types: types.split(" | ").collect(),
                optional: name.ends_with('?'),
            })
        });
        Self {
            text,
            owner: path.split_once('.').map(|(owner, _)| owner),
            name: path.rsplit('.').next().unwrap_or(path),
            parameters: parameters.collect(),
            gives: rest.strip_prefix(" -> ").unwrap_or("()"),
        }
    }

    /// The type that it is a method of, unless that is a global.
    pub fn receiver(&self) -> Option<TypeId> {
        match self.owner? {
            "regex" => Some(TypeId::of::<super::regex::Pattern>()),
            "date" => Some(TypeId::of::<super::Date>()),
            _ => None,
        }
    }

    pub fn arities(&self) -> RangeInclusive<usize> {
        let required = self.parameters.iter().filter(|p| !p.optional);
        required.count()..=self.parameters.len()
    }

    /// Every list of types that it takes. Exact types are what outrank Rhai's own functions.
    pub fn overloads(&self, receiver: Option<TypeId>) -> Vec<Vec<TypeId>> {
        let mut overloads = Vec::new();
        let mut longest = vec![Vec::from_iter(receiver)];
        for parameter in &self.parameters {
            if parameter.optional {
                overloads.extend(longest.iter().cloned());
            }
            let mut types: Vec<_> = parameter.types.iter().flat_map(|t| type_ids(t)).collect();
            types.extend(parameter.optional.then(TypeId::of::<()>));
            let extend = |so_far: &Vec<TypeId>| -> Vec<_> {
                let longer = types.iter().map(|next| [so_far, &[*next][..]].concat());
                longer.collect()
            };
            longest = longest.iter().flat_map(extend).collect();
        }
        overloads.extend(longest);
        overloads
    }
}

fn type_ids(name: &str) -> Vec<TypeId> {
    match name {
        "string" => vec![TypeId::of::<ImmutableString>()],
        "char" => vec![TypeId::of::<char>()],
        "int" => vec![TypeId::of::<i64>()],
        "float" => vec![TypeId::of::<f64>()],
        "array" => vec![TypeId::of::<Array>()],
        "map" => vec![TypeId::of::<Map>()],
        "date" => vec![TypeId::of::<super::Date>()],
        "Fn" => vec![TypeId::of::<FnPtr>()],
        "range" => vec![
            TypeId::of::<Range<i64>>(),
            TypeId::of::<RangeInclusive<i64>>(),
        ],
        "any" => vec![TypeId::of::<Map>(), TypeId::of::<Dynamic>()],
        unknown => unreachable!("a signature names the type {unknown}"),
    }
}
