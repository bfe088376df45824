//! Finds the scripts that have triggers, and hears of changes to them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::watch;

use crate::data::error::{Context, Error, Kind, Result};
use crate::script::is_script_file;
use crate::store::Stopped;

/// The scripts that are named, and those in the named folders that declare a `TRIGGER`.
pub fn find(sources: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for source in sources {
        if !source.is_dir() {
            paths.push(source.clone());
            continue;
        }
        let entries = (source.read_dir())
            .context(Kind::Usage, || format!("cannot list {}", source.display()))?;
        paths.extend(
            entries
                .flatten()
                .map(|entry| entry.path())
                .filter(|path| declares_trigger(path)),
        );
    }
    paths.sort();
    let mut real_paths = HashSet::new();
    paths.retain(|path| real_paths.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(paths)
}

/// It goes by the text, so that a broken script with a trigger is an error, and any other is not.
fn declares_trigger(path: &Path) -> bool {
    let declares = |line: &str| {
        let code = line.split("//").next().unwrap_or_default();
        let words = Vec::from_iter(
            code.split(|it: char| !it.is_alphanumeric() && it != '_')
                .filter(|it| !it.is_empty()),
        );
        words.windows(2).any(|pair| pair == ["const", "TRIGGER"])
    };
    is_script_file(path)
        && std::fs::read(path)
            .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).lines().any(declares))
}

/// What `runs`, `resume` and the webhook's address call a script's trigger.
pub fn name(script: &Path) -> Result<String> {
    let name = script.file_stem().unwrap_or_default().to_string_lossy();
    if Stopped::parse(&name).is_some() || name.starts_with('-') {
        let message = format!(
            "{} cannot be a trigger, since `{name}` reads as an id or a flag",
            script.display()
        );
        return Err(Error::new(Kind::Usage, message).with_hint("begin the file's name with a word"));
    }
    Ok(name.into_owned())
}

/// Tells `changes` of each saved script, and of each change in `wake_folder`.
pub fn watch(
    sources: &[PathBuf],
    wake_folder: PathBuf,
    changes: watch::Sender<()>,
) -> notify::Result<RecommendedWatcher> {
    let wake_folder = wake_folder.canonicalize()?;
    let wakes = wake_folder.clone();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let counts = |path: &PathBuf| {
            path.starts_with(&wakes) || path.extension().is_some_and(|it| it == "rhai")
        };
        if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(counts)) {
            changes.send_replace(());
        }
    })?;
    watcher.watch(&wake_folder, RecursiveMode::NonRecursive)?;
    for source in sources {
        let source = source.canonicalize()?;
        let folder = source
            .parent()
            .filter(|_| !source.is_dir())
            .unwrap_or(&source);
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}
