//! A private copy of an input, in a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

const TRIES: usize = 10;
const BETWEEN_TRIES: Duration = Duration::from_millis(100);

/// Each clone reads from a position of its own.
#[derive(Clone)]
pub struct Snapshot {
    file: Arc<Mutex<File>>,
    position: u64,
}

impl Snapshot {
    pub fn of_stream(mut bytes: impl Read) -> io::Result<Self> {
        Self::written_by(|copy| io::copy(&mut bytes, copy).map(drop))
    }

    pub fn written_by(write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<Self> {
        let mut copy = tempfile::tempfile()?;
        write(&mut copy)?;
        Ok(Self {
            file: Arc::new(Mutex::new(copy)),
            position: 0,
        })
    }

    /// Copies again if the file is saved during the copy, which would mix two versions.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        for _ in 0..TRIES {
            let file = File::open(path)?;
            let stamp = || file.metadata().map(|now| (now.len(), now.modified().ok()));
            let before = stamp()?;
            let snapshot = Self::of_stream(&file)?;
            if stamp()? == before {
                return Ok(snapshot);
            }
            std::thread::sleep(BETWEEN_TRIES);
        }
        Err(io::Error::other("another program keeps changing it"))
    }

    fn at_position<T>(&mut self, work: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.position))?;
        let output = work(&mut file)?;
        self.position = file.stream_position()?;
        Ok(output)
    }
}

impl Read for Snapshot {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.at_position(|file| file.read(buffer))
    }
}

impl Seek for Snapshot {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.at_position(|file| file.seek(to))
    }
}
