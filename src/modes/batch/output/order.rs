//! Puts records back in the input's order, in flat memory however far ahead rows get.

use std::collections::BTreeMap;
use std::io;

use crate::store::batches::Overflow;

const BYTES_IN_MEMORY: usize = 2 << 20;

#[derive(Default)]
pub struct InOrder {
    written: u64,
    waiting: BTreeMap<u64, Vec<u8>>,
    waiting_bytes: usize,
    overflow: Option<Overflow>,
    overflowed: u64,
}

impl InOrder {
    /// Takes the record of row `number`, and hands `put` every record whose turn has come.
    pub fn add(
        &mut self,
        number: u64,
        record: &[u8],
        mut put: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        if number != self.written + 1 {
            return self.hold(number, record);
        }
        put(record)?;
        self.written += 1;
        while let Some(record) = self.take(self.written + 1)? {
            put(&record)?;
            self.written += 1;
        }
        Ok(())
    }

    pub fn finish(self) -> anyhow::Result<()> {
        let complete = self.waiting.is_empty() && self.overflowed == 0;
        anyhow::ensure!(complete, "row {} never ended", self.written + 1);
        Ok(())
    }

    fn hold(&mut self, number: u64, record: &[u8]) -> anyhow::Result<()> {
        if self.waiting_bytes + record.len() <= BYTES_IN_MEMORY {
            self.waiting_bytes += record.len();
            self.waiting.insert(number, record.to_vec());
            return Ok(());
        }
        let overflow = match &self.overflow {
            Some(overflow) => overflow,
            None => self.overflow.insert(Overflow::new()?),
        };
        overflow.put(number, record)?;
        self.overflowed += 1;
        Ok(())
    }

    fn take(&mut self, number: u64) -> anyhow::Result<Option<Vec<u8>>> {
        if let Some(record) = self.waiting.remove(&number) {
            self.waiting_bytes -= record.len();
            return Ok(Some(record));
        }
        let Some(overflow) = self.overflow.as_ref().filter(|_| self.overflowed > 0) else {
            return Ok(None);
        };
        let record = overflow.take(number)?;
        self.overflowed -= u64::from(record.is_some());
        Ok(record)
    }
}
