//! Makes a script's input of a row, by `--input` and `INPUT_SCHEMA`.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::data::error::{Error, Kind, Result, nearest};
use crate::data::message::JsonMap;
use crate::script::Template;
use crate::table::cells::{Numbers, Types};
use crate::table::read::{Layout, RawRow, Source, same_name};

/// In a template, the whole row. It reaches columns whose names are not identifiers.
const WHOLE_ROW: [&str; 2] = ["row", "input"];

struct Field {
    name: String,
    required: bool,
    types: Types,
}

/// What the script and the command line ask of a row.
pub struct Requirements {
    template: Option<(Template, Vec<String>)>,
    fields: Vec<Field>,
    /// The types of the input as a whole.
    types: Types,
    /// The schema allows no other fields.
    closed: bool,
    /// A column that every row has, and that the script does not get.
    hidden: Option<String>,
}

impl Requirements {
    pub fn new(
        schema: Option<&Value>,
        template: Option<&str>,
        hidden: Option<String>,
    ) -> Result<Self> {
        let template = template
            .map(Template::new)
            .transpose()
            .map_err(|error| Error::new(Kind::Usage, format!("--input: {}", error.message)))?;
        let schema = schema.unwrap_or(&Value::Null);
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let declared = schema["properties"].as_object().into_iter().flatten();
        let mut names: Vec<&str> = declared.map(|(name, _)| name.as_str()).collect();
        for name in required.iter().filter_map(Value::as_str) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let fields = names.into_iter().map(|name| Field {
            name: name.to_owned(),
            required: required.iter().any(|other| other == name),
            types: Types::of(&schema["properties"][name], schema),
        });
        let requirements = Self {
            hidden,
            template: template.map(|template| {
                let names = template.names();
                (template, names)
            }),
            fields: fields.collect(),
            types: Types::of(schema, schema),
            closed: schema["additionalProperties"] == false
                && schema["patternProperties"].is_null(),
        };
        if let Some(name) = requirements
            .used()
            .iter()
            .find(|name| requirements.hides(name))
        {
            let message = format!(
                "the script's input needs the column `{name}`, which --expect hides from it"
            );
            return Err(Error::new(Kind::Usage, message));
        }
        Ok(requirements)
    }

    fn hides(&self, column: &str) -> bool {
        self.hidden
            .as_ref()
            .is_some_and(|hidden| same_name(hidden, column))
    }

    /// The row as the script may see it.
    pub fn visible<'a>(&self, row: &'a Value) -> Result<Cow<'a, Value>> {
        let Some(hidden) = &self.hidden else {
            return Ok(Cow::Borrowed(row));
        };
        let mut cells = row.as_object().cloned().unwrap_or_default();
        let count = cells.len();
        cells.retain(|name, _| !self.hides(name));
        match cells.len() < count {
            true => Ok(Cow::Owned(cells.into())),
            false => Err(Error::new(
                Kind::Input,
                format!("the row has no `{hidden}` for --expect"),
            )),
        }
    }

    /// The columns that every row must have.
    pub fn required(&self) -> Vec<&str> {
        Vec::from_iter(self.used().into_iter().chain(self.hidden.as_deref()))
    }

    fn used(&self) -> Vec<&str> {
        match &self.template {
            Some((_, names)) => {
                let names = names.iter().map(String::as_str);
                names.filter(|name| !WHOLE_ROW.contains(name)).collect()
            }
            None => self.required_fields().map(|f| f.name.as_str()).collect(),
        }
    }

    fn required_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.required)
    }

    /// The field that a row of plain text stands for, if there is no doubt.
    fn sole_field(&self) -> Option<&Field> {
        let mut required = self.required_fields();
        match (required.next(), required.next(), self.fields.as_slice()) {
            (Some(field), None, _) | (None, _, [field]) => Some(field),
            _ => None,
        }
    }
}

pub struct Shape<'a> {
    pub requirements: &'a Requirements,
    numbers: Numbers,
}

impl<'a> Shape<'a> {
    /// Fails if the header, or else every row of `sample`, lacks a column that is needed.
    pub fn new(
        requirements: &'a Requirements,
        source: &Source,
        layout: &Layout,
        sample: &[RawRow],
    ) -> Result<Self> {
        if requirements.template.is_some() && requirements.required_fields().count() > 1 {
            let message = "--input makes text of a row, but INPUT_SCHEMA needs several fields";
            return Err(Error::new(Kind::Usage, message).with_hint("leave --input out"));
        }
        let sound = || sample.iter().filter(|row| row.fault.is_none());
        let mut columns: Vec<&str> = layout.columns.iter().map(String::as_str).collect();
        for (name, _) in sound().filter_map(|row| row.content.as_object()).flatten() {
            if columns.len() < 1000 && !columns.contains(&name.as_str()) {
                columns.push(name);
            }
        }
        let text_will_do = requirements.template.is_none()
            && requirements.hidden.is_none()
            && requirements.sole_field().is_some();
        if !columns.is_empty() || (sound().next().is_some() && !text_will_do) {
            require(requirements, &columns, source)?;
        }
        let numbers = Numbers {
            mark: source.options.decimal,
            points_may_group: layout.points_may_group(),
        };
        Ok(Self {
            requirements,
            numbers,
        })
    }

    pub fn input(&self, row: &Value) -> Result<Value> {
        let input = match &self.requirements.template {
            Some((template, names)) => template.render(&template_values(row, names))?.into(),
            None => row.clone(),
        };
        match (input, self.requirements.sole_field()) {
            (Value::Object(cells), _) => self.fit_fields(cells),
            (text, Some(field)) => {
                self.fit_fields(JsonMap::from_iter([(field.name.clone(), text)]))
            }
            (mut text, None) => {
                self.requirements.types.convert(&mut text, self.numbers)?;
                Ok(text)
            }
        }
    }

    fn fit_fields(&self, mut cells: JsonMap) -> Result<Value> {
        let fields = &self.requirements.fields;
        let is_declared = |name: &String| fields.iter().any(|field| field.name == *name);
        for field in fields {
            if !cells.contains_key(&field.name) {
                let like = |name: &&String| same_name(name, &field.name) && !is_declared(name);
                let spelt = cells.keys().find(like).cloned();
                if let Some(cell) = spelt.and_then(|name| cells.shift_remove(&name)) {
                    cells.insert(field.name.clone(), cell);
                }
            }
            let Some(cell) = cells.get_mut(&field.name) else {
                continue;
            };
            if field.types.is_left_out(cell) {
                if field.required {
                    let message = format!("column {} is empty", field.name);
                    return Err(Error::new(Kind::Input, message));
                }
                cells.shift_remove(&field.name);
            } else if let Err(mut error) = field.types.convert(cell, self.numbers) {
                error.message = format!("column {}: {}", field.name, error.message);
                return Err(error);
            }
        }
        if self.requirements.closed {
            cells.retain(|name, _| is_declared(name));
        }
        Ok(Value::Object(cells))
    }
}

fn template_values(row: &Value, names: &[String]) -> Value {
    let mut values = json!({});
    for name in names {
        let spelt_otherwise = || {
            let mut cells = row.as_object()?.iter();
            Some(cells.find(|(column, _)| same_name(column, name))?.1)
        };
        let whole = WHOLE_ROW.contains(&name.as_str()).then_some(row);
        if let Some(value) = row.get(name).or_else(spelt_otherwise).or(whole) {
            values[name] = value.clone();
        }
    }
    values
}

fn require(requirements: &Requirements, columns: &[&str], source: &Source) -> Result<()> {
    let mut missing = requirements.required();
    missing.retain(|name| !columns.iter().any(|column| same_name(column, name)));
    let Some(first) = missing.first() else {
        return Ok(());
    };
    let needer = match requirements.template {
        _ if requirements.hides(first) => "--expect",
        Some(_) => "--input",
        None => "INPUT_SCHEMA",
    };
    let hint = match nearest(first, columns.iter().copied()) {
        Some(like) => format!("is it `{like}`? The columns are: {}", columns.join(", ")),
        None if columns.is_empty() => {
            "its rows are plain values, which --input calls {{input}}; for a table, pass --format csv".to_owned()
        }
        None => format!("the columns are: {}", columns.join(", ")),
    };
    let (file, missing) = (source.name(), missing.join("`, `"));
    let message = format!("{file} has no column `{missing}`, which {needer} needs");
    Err(Error::new(Kind::Usage, message).with_hint(hint))
}
