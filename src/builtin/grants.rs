//! Whether what has been granted covers what a call needs.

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
        let Ok(inner) = path.strip_prefix(folder) else {
            return false;
        };
        let is_left_out =
            |private: &PathBuf| is_within(path, private) && !is_within(folder, private);
        let is_script = || {
            (self.script_files)()
                .iter()
                .any(|file| is_left_out(&real(file)))
        };
        !(inner.components().any(paths::is_hidden)
            || self.grants.private().iter().any(is_left_out)
            || need.access == Access::Write && is_script())
    }
}

/// In any case, since on macOS and Windows a new `MCP.json` would be read as `mcp.json`.
fn is_within(path: &Path, outer: &Path) -> bool {
    let mut parts = path.iter();
    (outer.iter()).all(|part| parts.next().is_some_and(|it| it.eq_ignore_ascii_case(part)))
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
