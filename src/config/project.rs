//! What a configuration says of the machine around it: its folder, variables, grants and files.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::file;
use super::scope::Scope;
use super::secrets::Secrets;
use crate::data::grant::Grant;
use crate::data::message::JsonMap;

const ALLOW: &str = "allow";

#[derive(Default)]
pub struct Project {
    pub(super) scope: Arc<Scope>,
    pub(super) file: Option<PathBuf>,
    pub(super) root: JsonMap,
}

impl Project {
    pub fn workspace(&self) -> &std::path::Path {
        &self.scope.workspace
    }

    /// From now on its value is kept secret, if one of that name in a server's `env` would be.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = self.scope.environment.get(name)?;
        let mut secrets = Secrets::default();
        secrets.setting("env", name, &value);
        secrets.register("script");
        Some(value)
    }

    pub(super) fn grants(&self, warnings: &mut Vec<String>) -> Vec<Grant> {
        let kinds = match self.root.get(ALLOW) {
            None => return Vec::new(),
            Some(Value::Object(kinds)) => kinds,
            Some(_) => {
                warnings.push("`allow` is ignored, since it is not an object".into());
                return Vec::new();
            }
        };
        let mut grants = Vec::new();
        for (kind, values) in kinds {
            for value in values
                .as_array()
                .map_or(std::slice::from_ref(values), |all| all)
            {
                match self.grant(kind, value) {
                    Ok(grant) => grants.push(grant),
                    Err(why) => {
                        warnings.push(format!("{value} in `allow.{kind}` is ignored: {why}"))
                    }
                }
            }
        }
        grants
    }

    fn grant(&self, kind: &str, value: &Value) -> Result<Grant, String> {
        let value = self.scope.expand(value.as_str().ok_or("it is not text")?);
        let value = value.map_err(|error| error.message.clone())?;
        let mut grant: Grant = format!("{kind}={value}").parse()?;
        grant.start_from(self.workspace());
        Ok(grant)
    }

    /// The config file, those that a later command would read in its place, and the files that it names.
    pub fn private_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.file.clone().into_iter().chain(file::usual_places()));
        let named = self.root.iter().filter(|(key, _)| *key != ALLOW);
        let mut values = Vec::from_iter(named.map(|(_, value)| value));
        while let Some(value) = values.pop() {
            match value {
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => values.extend(fields.values()),
                Value::String(text) => files.extend(self.files_in(text)),
                _ => {}
            }
        }
        files
    }

    fn files_in(&self, text: &str) -> Vec<PathBuf> {
        let references = text.split("${file:").skip(1);
        let references =
            references.flat_map(|rest| rest.match_indices('}').map(|(end, _)| &rest[..end]));
        let words = text.split([' ', '=']).chain([text]).chain(references);
        let paths = words.flat_map(|word| self.scope.expand(word));
        let paths = paths.map(|path| self.workspace().join(path));
        paths.filter(|path| path.is_file()).collect()
    }
}
