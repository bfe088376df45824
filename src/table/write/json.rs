//! JSON Lines, or a JSON array with an item a line.

use std::io::{self, Write};

pub struct JsonWriter<W> {
    out: W,
    is_array: bool,
    is_empty: bool,
}

impl<W: Write> JsonWriter<W> {
    pub fn new(mut out: W, is_array: bool) -> io::Result<Self> {
        if is_array {
            out.write_all(b"[")?;
        }
        Ok(Self {
            out,
            is_array,
            is_empty: true,
        })
    }

    /// `line` is one JSON value and a line end.
    pub fn add(&mut self, line: &[u8]) -> io::Result<()> {
        if !self.is_array {
            return self.out.write_all(line);
        }
        let is_first = std::mem::take(&mut self.is_empty);
        self.out.write_all(if is_first { b"\n" } else { b",\n" })?;
        self.out.write_all(line.trim_ascii_end())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.is_array {
            self.out.write_all(b"\n]\n")?;
        }
        Ok(())
    }
}
