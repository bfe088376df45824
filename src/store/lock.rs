//! File locks, which the system releases however a process ends.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use super::JobId;
use crate::data::error::{Context, Kind, Result};
use crate::system::wait::{POLL, Wait};

pub(super) const LOCKED_STORE: &str =
    "the journal, which another process has locked (is an mcp-run suspended?)";

pub struct Lock {
    _file: File,
    path: PathBuf,
}

impl Lock {
    pub(super) fn wait(folder: &Path, name: &str) -> Result<Self> {
        let wait = Wait::new(LOCKED_STORE);
        loop {
            if let Some(lock) = Self::take(folder, name)? {
                return Ok(lock);
            }
            wait.check()?;
            std::thread::sleep(POLL);
        }
    }

    /// `None` if another process holds the job.
    pub(super) fn on_job(folder: &Path, job: JobId) -> Result<Option<Self>> {
        Self::take(folder, &job.to_string())
    }

    fn take(folder: &Path, name: &str) -> Result<Option<Self>> {
        let path = crate::system::home::create_private(folder.join("locks"))?.join(name);
        let failed = || format!("cannot lock {}", path.display());
        loop {
            let file = File::create(&path).context(Kind::Store, failed)?;
            match file.try_lock() {
                Ok(()) if was_removed(&file) => {}
                Ok(()) => return Ok(Some(Self { _file: file, path })),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(cause)) => return Err(cause).context(Kind::Store, failed),
            }
        }
    }
}

/// Its last holder may remove a file between our opening and locking it.
#[cfg(unix)]
fn was_removed(file: &File) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.metadata().is_ok_and(|about| about.nlink() == 0)
}

#[cfg(not(unix))]
fn was_removed(_: &File) -> bool {
    false
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A file that stays behind locks nothing.
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Whether a living process holds the job.
pub(super) fn is_held(folder: &Path, job: JobId) -> bool {
    File::open(folder.join("locks").join(job.to_string()))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
