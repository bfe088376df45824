//! A wall clock that a test can set, for the binary alone.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::support::{Project, repository};

pub struct Clock(File);

impl Clock {
    /// It starts at `time`, and goes on from there. The machine's zone is UTC.
    pub fn install(project: Project, time: &str) -> (Project, Self) {
        let source = repository("tests/cli/up/clock.c");
        let compile = format!("cc -shared -fPIC -o clock.so '{}'", source.display());
        project.shell(&compile).exits(0);
        let clock = Self(File::create(project.path("clock.offset")).unwrap());
        clock.set(time);
        let [library, offset] =
            ["clock.so", "clock.offset"].map(|name| project.path(name).display().to_string());
        (
            project
                .env("LD_PRELOAD", library)
                .env("CLOCK_OFFSET", offset)
                .env("TZ", "UTC"),
            clock,
        )
    }

    pub fn set(&self, time: &str) {
        let then = time.parse::<jiff::Timestamp>().unwrap().as_second();
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_secs();
        self.0
            .write_all_at(&(then - now as i64).to_ne_bytes(), 0)
            .unwrap();
    }
}
