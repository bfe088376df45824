//! The scripts on offer, which follow their files and folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::bundled;
use super::signature::{offer, tool_name};
use crate::data::error::{Context, Error, Kind, Result, nearest};
use crate::data::ui::{Event, Ui};
use crate::mcp::serving::Offer;
use crate::script::{Engine, LiveScript, Script, is_script_file};
use crate::terminal::Terminal;

pub struct Catalog {
    engine: Engine,
    /// Scripts and folders, as the user named them. Empty for built-in scripts.
    sources: Vec<PathBuf>,
    tools: BTreeMap<String, LiveScript>,
    /// New files that do not load, with the error that was shown.
    broken: BTreeMap<PathBuf, Error>,
}

impl Catalog {
    fn new(engine: &Engine, sources: Vec<PathBuf>) -> Self {
        Self {
            engine: engine.clone(),
            sources,
            tools: BTreeMap::new(),
            broken: BTreeMap::new(),
        }
    }

    pub fn load(engine: &Engine, sources: Vec<PathBuf>, terminal: &Terminal) -> Result<Self> {
        let mut catalog = Self::new(engine, sources);
        for path in catalog.paths()? {
            catalog.add(&path, terminal)?;
        }
        if catalog.tools.is_empty() {
            return Err(Error::new(Kind::Usage, "there is no script to serve")
                .with_hint("a folder's tools are the .rhai files directly in it"));
        }
        Ok(catalog)
    }

    pub fn math(engine: &Engine) -> Result<Self> {
        let mut catalog = Self::new(engine, Vec::new());
        let files = bundled::files("math");
        let is_offered = |path: &String| !path.contains('/') && is_script_file(Path::new(path));
        for (path, _) in files.iter().filter(|(path, _)| is_offered(path)) {
            let script = LiveScript::new(engine, engine.load_bundled(path, files.clone())?);
            catalog.tools.insert(tool_name(Path::new(path)), script);
        }
        Ok(catalog)
    }

    pub fn may_change(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn offers(&self) -> Vec<Offer> {
        let tools = self.tools.iter();
        (tools.map(|(name, script)| offer(name, &script.current()))).collect()
    }

    /// The script behind a tool, or what to tell a client that asks for one which is not here.
    pub fn script(&self, name: &str) -> Result<Script, String> {
        let missing = || match nearest(name, self.tools.keys().map(String::as_str)) {
            Some(near) => format!("there is no tool `{name}`; did you mean `{near}`?"),
            None => format!("there is no tool `{name}`"),
        };
        let script = self.tools.get(name);
        script.map(LiveScript::current).ok_or_else(missing)
    }

    /// Takes up every saved, new and deleted script. True if clients would see a different list.
    pub fn refresh(&mut self, terminal: &Terminal) -> bool {
        if !self.may_change() {
            return false;
        }
        let mut changed = false;
        // A folder that cannot be listed just now keeps its tools.
        if let Ok(mut paths) = self.paths() {
            self.broken.retain(|path, _| paths.contains(path));
            self.tools.retain(|_, script| {
                let script = script.current();
                let found = paths.iter().position(|path| path == script.path());
                changed |= found.is_none();
                found.map(|index| paths.remove(index)).is_some()
            });
            for path in paths.into_iter().filter(|path| !is_mid_save(path)) {
                match self.add(&path, terminal) {
                    Ok(()) => changed = true,
                    Err(error) if self.broken.get(&path) == Some(&error) => {}
                    Err(error) => {
                        terminal.error(&error);
                        self.broken.insert(path, error);
                    }
                }
            }
        }
        for (name, script) in &mut self.tools {
            changed |= reload(name, script, terminal);
        }
        changed
    }

    /// As [`Self::refresh`], but it reads only that tool's files if it can.
    pub fn refresh_tool(&mut self, name: &str, terminal: &Terminal) -> bool {
        let may_change = self.may_change();
        match self.tools.get_mut(name) {
            Some(script) => may_change && reload(name, script, terminal),
            None => self.refresh(terminal),
        }
    }

    fn paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for source in &self.sources {
            if !source.is_dir() {
                paths.push(source.clone());
                continue;
            }
            let entries = source.read_dir();
            let entries =
                entries.context(Kind::Usage, || format!("cannot list {}", source.display()))?;
            paths.extend(
                entries
                    .flatten()
                    .map(|e| e.path())
                    .filter(|p| is_script_file(p)),
            );
        }
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    fn add(&mut self, path: &Path, terminal: &Terminal) -> Result<()> {
        let name = tool_name(path);
        if let Some(other) = self.tools.get(&name).map(LiveScript::current) {
            let (other, path) = (other.path().display(), path.display());
            let message = format!("{other} and {path} would both be the tool `{name}`");
            return Err(Error::new(Kind::Usage, message).with_hint("rename one of them"));
        }
        let script = self.engine.load(path)?;
        script.check_schemas()?;
        script.warnings().iter().for_each(|w| terminal.finding(w));
        self.broken.remove(path);
        let script = LiveScript::new(&self.engine, script);
        self.tools.insert(name, script);
        Ok(())
    }
}

/// Editors empty or move a file before they write it.
fn is_mid_save(path: &Path) -> bool {
    !path.metadata().is_ok_and(|file| file.len() > 0)
}

/// True if the tool's offer changed.
fn reload(name: &str, live: &mut LiveScript, terminal: &Terminal) -> bool {
    let before = live.current();
    if is_mid_save(before.path()) {
        return false;
    }
    match live.refresh() {
        None => false,
        Some(Ok(())) => {
            let script = live.current();
            terminal.show(Event::Notice(&format!("reloaded {name}")));
            script.warnings().iter().for_each(|w| terminal.finding(w));
            if let Err(error) = script.check_schemas() {
                terminal.error(&error);
            }
            offer(name, &before) != offer(name, &script)
        }
        Some(Err(error)) => {
            terminal.error(&error);
            let kept = format!("{name} stays at its last good version");
            terminal.show(Event::Notice(&kept));
            false
        }
    }
}
