//! Whether what has been granted covers what a call needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;

use super::program;
use crate::config::Project;
use crate::data::grant::{Access, Grant};
use crate::system::{home, paths};

pub struct Grants {
    pub project: Project,
    /// Their paths are real.
    given: Mutex<Vec<Grant>>,
    private: OnceLock<Vec<PathBuf>>,
    /// What a folder's grant may read and may not write.
    protected: Mutex<Vec<PathBuf>>,
    /// The scripts, and folders of scripts, that the command runs as they are saved.
    live_scripts: OnceLock<Vec<PathBuf>>,
}

/// The grants as they hold for one call.
#[derive(Clone)]
pub struct Scope<'a> {
    pub grants: &'a Grants,
    /// What a person has allowed for this call alone.
    pub approved: &'a [Grant],
    /// The running script and what it imports.
    pub script_files: &'a (dyn Fn() -> Vec<PathBuf> + Sync),
}

impl Grants {
    pub fn new(project: Project, given: Vec<Grant>, reads_workspace: bool) -> Self {
        let grants = Self {
            project,
            given: Mutex::default(),
            private: OnceLock::new(),
            protected: Mutex::default(),
            live_scripts: OnceLock::new(),
        };
        let workspace = real(grants.project.workspace());
        let holds_home = dirs::home_dir().is_none_or(|home| real(&home).starts_with(&workspace));
        if reads_workspace && !holds_home {
            grants.add(Grant::new(Access::Read, workspace.to_string_lossy()));
        }
        given.into_iter().for_each(|grant| grants.add(grant));
        grants
    }

    pub fn add(&self, mut grant: Grant) {
        if grant.is_path() {
            grant.value = real(&at_home(&grant.value)).to_string_lossy().into_owned();
        } else if grant.access == Access::Env {
            // So that stored texts get it back, before the script asks for it.
            self.project.variable(&grant.value);
        }
        self.given.lock().push(grant);
    }

    /// Keeps a folder's grant from writing what the command itself works from, such as a batch's input.
    pub fn protect(&self, paths: impl IntoIterator<Item = PathBuf>) {
        let paths = paths.into_iter().map(|path| real(&path));
        self.protected.lock().extend(paths);
    }

    /// A script that is saved at or in one of these runs with every grant, so no folder's grant writes one.
    pub fn protect_live_scripts(&self, sources: &[PathBuf]) {
        (self.live_scripts).get_or_init(|| sources.iter().map(|path| real(path)).collect());
    }

    fn is_live_script(&self, path: &Path) -> bool {
        let mut sources = self.live_scripts.get().into_iter().flatten();
        path.extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("rhai"))
            && sources.any(|source| source == path || path.parent() == Some(source))
    }

    pub fn readable(&self) -> paths::Readable {
        let given = self.given.lock();
        let reads = given.iter().filter(|grant| grant.access == Access::Read);
        paths::Readable {
            folders: reads.map(|grant| (&grant.value).into()).collect(),
            private: self.private().to_vec(),
        }
    }

    /// The values of the variables that scripts may read.
    pub fn variables(&self) -> BTreeMap<String, Option<String>> {
        let given = self.given.lock();
        let names = given
            .iter()
            .filter(|it| it.access == Access::Env)
            .map(|it| &it.value);
        names
            .map(|name| (name.clone(), self.project.variable(name)))
            .collect()
    }

    fn private(&self) -> &[PathBuf] {
        self.private.get_or_init(|| {
            let files = self.project.private_files().into_iter().chain(home::path());
            files.map(|path| real(&path)).collect()
        })
    }
}

impl Scope<'_> {
    /// The path in `need` is a real one.
    pub fn covers(&self, need: &Grant) -> bool {
        let given = self.grants.given.lock();
        let mut all = given
            .iter()
            .chain(self.approved)
            .filter(|it| it.access == need.access);
        all.any(|grant| match need.access {
            Access::Read | Access::Write => self.folder_covers(Path::new(&grant.value), need),
            Access::Net => grant
                .address()
                .zip(need.address())
                .is_some_and(|(given, needed)| {
                    given.0 == needed.0 && (given.1.is_none() || given.1 == needed.1)
                }),
            Access::Run => {
                let find = |grant: &Grant| program::find(&grant.value, Path::new("")).ok();
                grant == need || find(grant).is_some_and(|path| Some(path) == find(need))
            }
            Access::Env => grant == need,
        })
    }

    fn folder_covers(&self, folder: &Path, need: &Grant) -> bool {
        let path = Path::new(&need.value);
        let is_writable = || {
            let scripts = (self.script_files)();
            let scripts = Vec::from_iter(scripts.iter().map(|file| real(file)));
            paths::covers(folder, path, &scripts)
                && paths::covers(folder, path, &self.grants.protected.lock())
                && (folder == path || !self.grants.is_live_script(path))
        };
        paths::covers(folder, path, self.grants.private())
            && (need.access != Access::Write || is_writable())
    }
}

fn real(path: &Path) -> PathBuf {
    paths::real(path).unwrap_or_else(|_| path.to_owned())
}

/// A shell leaves the `~` in `read=~/notes` as it is.
fn at_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
