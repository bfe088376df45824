//! One server's entry in mcp.json.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;

use super::destination::Destination;
use super::fields::{Fields, as_flag, must_be, plain};
use super::launch::Launch;
use super::scope::Scope;
use super::tool_list::lists;
use super::transport::Transport;
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result, nearest};
use crate::data::message::JsonMap;
use crate::data::tool::{Class, Tool};
use crate::data::ui::{Event, Ui};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// Clients disagree on the unit of `timeout`. Nobody means more than an hour in seconds.
const MOST_SECONDS: f64 = 3600.0;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30 * 24 * 3600);

const INCLUDE_KEYS: [&str; 4] = ["includeTools", "allowedTools", "enabledTools", "tools"];
const EXCLUDE_KEYS: [&str; 2] = ["excludeTools", "disabledTools"];
/// Other clients' keys that sandbox a server, which we cannot enforce.
const UNENFORCED_KEYS: [&str; 2] = ["sandboxenabled", "sandbox"];
/// A misspelling of one of these would silently lift a restriction.
const RESTRICTING_KEYS: [&str; 6] = [
    "requires_confirmation",
    "confirm_writes",
    "includeTools",
    "excludeTools",
    "disabledTools",
    "disabled",
];

/// Every key of an entry that has an effect.
#[rustfmt::skip]
pub(super) const ENTRY_KEYS: &[&str] = &[
    "name", "type", "transportType", "transport", "command", "args", "env", "envFile", "cwd",
    "url", "httpUrl", "serverUrl", "baseUrl", "headers", "oauth", "auth",
    "disabled", "enabled", "isActive", "timeout", "stateful", "protocol", "sampling", "eval_writes", "roots", "hints",
    "requires_confirmation", "confirm_writes", "includeTools", "allowedTools", "enabledTools", "tools", "excludeTools", "disabledTools",
    "sandboxEnabled", "sandbox", "permissions",
];

#[derive(Clone, Debug)]
pub struct Server {
    /// Its key in the file.
    pub name: String,
    /// Its `name` field, which it also answers to.
    pub alias: Option<String>,
    pub timeout: Duration,
    /// Each run gets a connection of its own.
    pub stateful: bool,
    /// The revision of MCP to ask for, in place of the latest that it has.
    pub protocol: Option<String>,
    /// It may ask our model.
    pub sampling: bool,
    /// An eval may send it writes.
    pub eval_writes: bool,
    /// The folders that it is told of.
    pub roots: Vec<PathBuf>,
    /// By tool, annotations that replace the server's own.
    pub hints: BTreeMap<String, JsonMap>,
    confirmed: Vec<String>,
    /// Those that need confirmation unless they only read.
    confirmed_writes: Vec<String>,
    included: Option<Vec<String>>,
    excluded: Vec<String>,
    entry: Arc<JsonMap>,
    /// A fault in an entry fails that server alone, when it is first needed.
    fault: Option<Error>,
    destination: OnceLock<Destination>,
    scope: Arc<Scope>,
}

impl Server {
    pub(super) fn new(name: String, entry: &Value, scope: &Arc<Scope>) -> Self {
        let mut server = Self {
            name,
            alias: None,
            timeout: DEFAULT_TIMEOUT,
            stateful: false,
            protocol: None,
            sampling: false,
            eval_writes: false,
            roots: Vec::new(),
            hints: BTreeMap::new(),
            confirmed: Vec::new(),
            confirmed_writes: Vec::new(),
            included: None,
            excluded: Vec::new(),
            entry: Arc::default(),
            fault: Some(Error::new(Kind::Config, "the entry must be an object")),
            destination: OnceLock::new(),
            scope: scope.clone(),
        };
        if let Some(entry) = entry.as_object() {
            server.fault = server.read_settings(Fields(entry)).err();
            server.entry = Arc::new(entry.clone());
        }
        server
    }

    fn read_settings(&mut self, entry: Fields<'_>) -> Result<()> {
        is_enabled(entry)?;
        refuse_lost_restrictions(entry.0)?;
        self.alias = entry.text(&["name"])?.filter(|alias| *alias != self.name);
        if let Some(timeout) = entry.text(&["timeout"])? {
            self.timeout = parse_timeout(&self.scope.expand(&timeout)?)
                .ok_or_else(|| must_be("timeout", "a number of seconds"))?;
        }
        self.stateful = entry.flag(&["stateful"])?.unwrap_or(false);
        // Other clients use this key for the transport.
        let is_date = |text: &String| text.starts_with(|c: char| c.is_ascii_digit());
        self.protocol = entry
            .value("protocol")
            .as_str()
            .map(str::to_owned)
            .filter(is_date);
        self.sampling = entry.flag(&["sampling"])?.unwrap_or(false);
        self.eval_writes = entry.flag(&["eval_writes"])?.unwrap_or(false);
        if let Some(roots) = entry.list(&["roots"], |root| Some(vec![root.to_owned()]))? {
            let folder = |root: &String| Ok(self.scope.workspace.join(self.scope.expand(root)?));
            self.roots = roots.iter().map(folder).collect::<Result<_>>()?;
        }
        for (tool, hints) in entry.object(&["hints"])?.iter().flat_map(|tools| tools.0) {
            let example = r#"an object such as {"readOnlyHint": true}"#;
            let hints = hints.as_object();
            let hints = hints.ok_or_else(|| must_be(&format!("hints.{tool}"), example))?;
            let read = hints.iter().map(|(hint, value)| match as_flag(value) {
                Some(flag) if hint.ends_with("Hint") => (hint.clone(), flag.into()),
                _ => (hint.clone(), value.clone()),
            });
            self.hints.insert(tool.clone(), read.collect());
        }
        self.confirmed = tools_under(entry, "requires_confirmation")?;
        self.confirmed_writes = tools_under(entry, "confirm_writes")?;
        // Another client's rules, which we cannot read.
        if entry.find(&["permissions"]).is_some() {
            self.confirmed.push("*".to_owned());
        }
        self.included = entry.names(&INCLUDE_KEYS)?;
        for key in EXCLUDE_KEYS {
            self.excluded
                .extend(entry.names(&[key])?.unwrap_or_default());
        }
        Ok(())
    }

    /// Expands the entry, asking once for each `${input:id}`. An unset variable fails here.
    pub async fn transport(&self, ui: &dyn Ui) -> Result<Transport> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let entry = Fields(&self.entry);
        let mut asked = Vec::new();
        loop {
            let mut launch = Launch::new(&self.scope);
            let transport = launch.transport(entry);
            if let Some(id) = launch.inputs.iter().find(|id| !asked.contains(*id)) {
                self.scope.ask(id, ui).await;
                asked.push(id.clone());
                continue;
            }
            launch.secrets.register(&self.name);
            for warning in &launch.warnings {
                ui.show(Event::Warning(warning));
            }
            return transport;
        }
    }

    /// The folder of the project that it is configured for.
    pub fn workspace(&self) -> &std::path::Path {
        &self.scope.workspace
    }

    /// A hash of its destination: its command, arguments, URL and the settings that are not
    /// secrets. Its name, a rotated secret and the project's own path are no part of that.
    pub fn fingerprint(&self) -> Digest {
        self.destination().fingerprint()
    }

    /// Its destination on one line, with no secret, such as `STAGE=test python3 mail.py`.
    pub fn describe_destination(&self) -> String {
        self.destination().describe()
    }

    /// The words that start it, secrets included, without the project's own path.
    pub fn expanded_words(&self) -> Vec<String> {
        let workspace = self.scope.workspace.to_string_lossy();
        let words = Launch::expanded(&self.scope, Fields(&self.entry));
        Vec::from_iter(words.iter().map(|word| word.replace(&*workspace, "")))
    }

    fn destination(&self) -> &Destination {
        let read = || Destination::of(&self.scope, Fields(&self.entry));
        self.destination.get_or_init(read)
    }

    /// Whether the include and exclude lists let this tool be seen and called.
    pub fn offers(&self, own_name: &str) -> bool {
        let included = self.included.as_ref();
        included.is_none_or(|tools| lists(tools, own_name)) && !lists(&self.excluded, own_name)
    }

    /// Whether a call of this tool needs a person's yes.
    pub fn asks_before(&self, tool: &Tool) -> bool {
        lists(&self.confirmed, &tool.own_name)
            || tool.class() != Class::Read && lists(&self.confirmed_writes, &tool.own_name)
    }
}

/// The tools that a key names: a list of them, `true` for all, or `false`.
fn tools_under(entry: Fields<'_>, key: &str) -> Result<Vec<String>> {
    match entry.flag(&[key]) {
        Ok(is_on) => Ok(Vec::from_iter(
            (is_on == Some(true)).then(|| "*".to_owned()),
        )),
        Err(_) => Ok(entry.names(&[key])?.unwrap_or_default()),
    }
}

pub(super) fn is_enabled(entry: Fields<'_>) -> Result<bool> {
    Ok(entry.flag(&["disabled"])? != Some(true)
        && entry.flag(&["enabled"])? != Some(false)
        && entry.flag(&["isActive"])? != Some(false))
}

fn parse_timeout(text: &str) -> Option<Duration> {
    let timeout = match text.trim().parse::<f64>() {
        Ok(0.0) => DEFAULT_TIMEOUT,
        Ok(number) if number > MOST_SECONDS => Duration::try_from_secs_f64(number / 1000.0).ok()?,
        Ok(number) => Duration::try_from_secs_f64(number).ok()?,
        Err(_) => humantime::parse_duration(text).ok()?,
    };
    Some(timeout.min(LONGEST_TIMEOUT))
}

/// Fails if the server would run without a restriction that the user is relying on.
fn refuse_lost_restrictions(entry: &JsonMap) -> Result<()> {
    let refusal = |message, hint| Err(Error::new(Kind::Config, message).with_hint(hint));
    for (key, value) in entry {
        let spelt = plain(key);
        if UNENFORCED_KEYS.contains(&spelt.as_str()) && as_flag(value) != Some(false) {
            let hint = "delete the key, if the server may run without a sandbox".to_owned();
            return refusal(format!("`{key}` cannot be enforced"), hint);
        }
        let distance = |meant: &&str| strsim::damerau_levenshtein(&spelt, &plain(meant));
        let meant = nearest(key, RESTRICTING_KEYS).filter(|it| (1..=2).contains(&distance(it)));
        if let Some(meant) = meant {
            return refusal(
                format!("`{key}` has no effect"),
                format!("did you mean `{meant}`?"),
            );
        }
    }
    Ok(())
}
