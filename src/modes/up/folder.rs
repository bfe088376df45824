//! Makes an event of each file that has stopped growing.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use notify::event::{AccessKind, AccessMode, EventKind, ModifyKind};
use notify::{RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::LOOK_EVERY;
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::grant::{Access, Grant};
use crate::data::ui::Event;
use crate::host::Host;
use crate::modes::batch::identity::ScriptFolder;
use crate::store::batches::triggers::{Intake, NewEvent};
use crate::store::{JobId, RunInputs};
use crate::system::content;
use crate::system::paths::{self, Glob, Readable};
use crate::system::runtime::apart;
use crate::table::read::file_row;

/// A file has stopped growing once it has stayed the same for this long.
const QUIET: Duration = Duration::from_secs(2);
/// The same, while a program has it open for writing.
const QUIET_WHILE_OPEN: Duration = Duration::from_secs(600);
const BETWEEN_SCANS: Duration = Duration::from_millis(250);
/// What browsers and other programs call a file that they will rename when it is whole.
const DRAFTS: [&str; 6] = [
    "crdownload",
    "download",
    "filepart",
    "part",
    "partial",
    "tmp",
];

#[derive(Clone)]
pub struct Folder {
    name: String,
    job: JobId,
    pattern: String,
    max_waiting: u32,
    script_folder: ScriptFolder,
    host: Arc<Host>,
    arrivals: Arc<Notify>,
    /// The files that are there now.
    seen: HashMap<PathBuf, Sighting>,
    /// The real paths that have been written to and not closed. Only Linux tells.
    open: Arc<Mutex<HashSet<PathBuf>>>,
}

#[derive(Clone)]
struct Sighting {
    stamp: Stamp,
    since: Instant,
    is_handled: bool,
}

/// What changes when a file does.
#[derive(Clone, PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    /// When its content or permissions last changed, which no program can set.
    #[cfg(unix)]
    changed: (i64, i64),
}

impl Stamp {
    /// `None` for what is no ordinary file.
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let about = path.metadata().ok().filter(|about| about.is_file())?;
        Some(Self {
            bytes: about.len(),
            modified: about.modified().ok(),
            #[cfg(unix)]
            changed: (about.ctime(), about.ctime_nsec()),
        })
    }
}

impl Folder {
    /// The pattern is the script's word and not the user's, so it needs a grant.
    pub fn new(
        (name, job, script): (&str, JobId, &Path),
        pattern: &str,
        max_waiting: u32,
        host: &Arc<Host>,
        arrivals: &Arc<Notify>,
    ) -> Result<Self> {
        let folder = Path::new(".").join(Glob::new(pattern, "**").folder);
        if !may_read(&folder, &host.grants.readable()) {
            let real = paths::real(&folder).unwrap_or(folder);
            let grant = Grant::new(Access::Read, real.to_string_lossy());
            let message = format!("{name} takes its files from {pattern}, which may not be read");
            return Err(
                Error::new(Kind::Usage, message).with_hint(format!("start `up` with {grant}"))
            );
        }
        Ok(Self {
            name: name.to_owned(),
            job,
            pattern: pattern.to_owned(),
            max_waiting,
            script_folder: ScriptFolder::of(script),
            host: Arc::clone(host),
            arrivals: Arc::clone(arrivals),
            seen: HashMap::new(),
            open: Arc::default(),
        })
    }

    /// For `--once`. A file that is still growing is left for the next start.
    pub async fn take_all(mut self) -> Result<()> {
        if self.scan().await? {
            tokio::time::sleep(QUIET).await;
            self.note_open_files().await;
            self.scan().await?;
        }
        Ok(())
    }

    pub async fn follow(mut self) {
        let touched = Arc::new(Notify::new());
        let mut watcher = self.watch(&touched);
        self.note_open_files().await;
        loop {
            watcher = watcher.or_else(|| self.watch(&touched));
            let is_unsettled = self.scan().await.unwrap_or_else(|error| {
                self.warn(&error.message);
                false
            });
            tokio::time::sleep(BETWEEN_SCANS).await;
            // A network share tells of no change, and a folder that was made anew needs a new watch.
            let wait = if watcher.is_some() { LOOK_EVERY } else { QUIET };
            if !is_unsettled
                && tokio::time::timeout(wait, touched.notified())
                    .await
                    .is_err()
            {
                watcher = watcher.filter(|_| !self.open.lock().is_empty());
            }
        }
    }

    /// Finds the writers that began before any watch did.
    async fn note_open_files(&self) {
        let (open, folder) = (
            Arc::clone(&self.open),
            Glob::new(&self.pattern, "**").folder,
        );
        let folder = paths::real(&Path::new(".").join(&folder)).unwrap_or(folder);
        // The lock is held throughout, so a file that is closed meanwhile is removed afterwards.
        apart(move || (open.lock()).extend(open_for_writing().filter(|it| it.starts_with(&folder))))
            .await
    }

    fn watch(&self, touched: &Arc<Notify>) -> Option<impl Watcher + use<>> {
        let (touched, open) = (Arc::clone(touched), Arc::clone(&self.open));
        let on_event = move |event: notify::Result<notify::Event>| {
            let Ok(event) = event else {
                return touched.notify_one();
            };
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) if cfg!(target_os = "linux") => {
                    open.lock().extend(event.paths)
                }
                EventKind::Access(AccessKind::Close(AccessMode::Write))
                | EventKind::Remove(_)
                | EventKind::Modify(ModifyKind::Name(_)) => {
                    open.lock().retain(|it| !event.paths.contains(it))
                }
                EventKind::Access(_) => return,
                _ => {}
            }
            touched.notify_one();
        };
        let folder = Glob::new(&self.pattern, "**").folder;
        let rest = Path::new(&self.pattern).strip_prefix(&folder).ok()?;
        let mode = match rest.components().count() == 1 && rest != Path::new("**") {
            true => RecursiveMode::NonRecursive,
            false => RecursiveMode::Recursive,
        };
        let mut watcher = notify::recommended_watcher(on_event).ok()?;
        watcher.watch(&paths::real(&folder).ok()?, mode).ok()?;
        Some(watcher)
    }

    /// Gives whether some file has yet to stop growing.
    async fn scan(&mut self) -> Result<bool> {
        let pattern = self.pattern.clone();
        let files = apart(move || list(&pattern)).await?;
        let mut before = std::mem::take(&mut self.seen);
        let (mut ready, mut is_unsettled) = (Vec::new(), false);
        for (path, stamp) in files {
            let known = before.remove(&path).filter(|it| it.stamp == stamp);
            let sighting = known.unwrap_or(Sighting {
                stamp,
                since: Instant::now(),
                is_handled: false,
            });
            if !sighting.is_handled {
                let is_open = paths::real(&path).is_ok_and(|real| self.open.lock().contains(&real));
                let age = sighting.stamp.modified.and_then(|time| time.elapsed().ok());
                let may_go_on =
                    is_open && age.unwrap_or(sighting.since.elapsed()) < QUIET_WHILE_OPEN;
                match sighting.since.elapsed() >= QUIET && !may_go_on {
                    true => ready.push((path.clone(), sighting.stamp.clone())),
                    false => is_unsettled = true,
                }
            }
            self.seen.insert(path, sighting);
        }
        for (path, stamp) in ready {
            self.take(&path, stamp).await?;
            self.seen.entry(path).and_modify(|it| it.is_handled = true);
        }
        Ok(is_unsettled)
    }

    /// Stores the file as an event, unless it is known, or has changed and so will be seen again.
    async fn take(&self, path: &Path, stamp: Stamp) -> Result<()> {
        let is_granted = may_read(path, &self.host.grants.readable());
        let (store, file) = (&self.host.store, path.to_owned());
        let content = apart(move || is_granted.then(|| content::digest_of(&file))).await;
        let place = Digest::of(self.script_folder.way_to(path).as_bytes());
        let key = place.and(&content.unwrap_or_default().0);
        if store.has_event(self.job, key).await? {
            return Ok(());
        }
        let file = path.to_owned();
        let mut row = apart(move || file_row(&file, is_granted)).await;
        if Stamp::of(path) != Some(stamp) {
            return Ok(());
        }
        // Its run then fails where it uses the text, and so a person hears of it.
        if let Some(fault) = row.fault {
            row.content["no_text"] = fault.message.clone().into();
        }
        let inputs = RunInputs {
            input: row.content,
            attachments: row
                .file
                .map(|(_, attachments)| attachments)
                .unwrap_or_default(),
            ..RunInputs::default()
        };
        let event = NewEvent::new(vec![key], &inputs);
        if store
            .add_events(self.job, vec![event], self.max_waiting)
            .await?
            == [Intake::Full]
        {
            let message = format!(
                "new files wait, since {} events are not finished, which is its `max_waiting`",
                self.max_waiting
            );
            return Err(Error::new(Kind::Halted, message));
        }
        self.arrivals.notify_one();
        Ok(())
    }

    fn warn(&self, warning: &str) {
        self.host
            .ui
            .show(Event::Warning(&format!("{}: {warning}", self.name)));
    }
}

fn may_read(path: &Path, readable: &Readable) -> bool {
    let is_covered = |real: PathBuf| {
        (readable.folders.iter()).any(|folder| paths::covers(folder, &real, &readable.private))
    };
    paths::real(path).is_ok_and(is_covered)
}

/// The files that programs have open for writing, as far as Linux shows them to this user.
fn open_for_writing() -> impl Iterator<Item = PathBuf> {
    let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let links = entries("/proc".into()).flat_map(move |process| entries(process.path().join("fd")));
    // The permissions of such a link are those that its file was opened with.
    let links = links.filter(|link| link.metadata().is_ok_and(|it| !it.permissions().readonly()));
    links.filter_map(|link| link.path().read_link().ok())
}

fn list(pattern: &str) -> Result<Vec<(PathBuf, Stamp)>> {
    let is_draft = |path: &PathBuf| {
        let is_lock =
            (path.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(b"~$"));
        is_lock
            || (path.extension())
                .is_some_and(|ending| DRAFTS.iter().any(|it| ending.eq_ignore_ascii_case(it)))
    };
    let files = Glob::new(pattern, "**")
        .paths()?
        .into_iter()
        .filter(|path| !is_draft(path));
    Ok(Vec::from_iter(files.filter_map(|path| {
        Stamp::of(&path).map(|stamp| (path, stamp))
    })))
}
