//! What `--notify` has yet to tell. It is stored, so that a restart neither loses it nor tells it sooner.

use rusqlite::{Connection, OptionalExtension};

use crate::data::error::Result;
use crate::store::{JobId, Store};

#[derive(Clone)]
pub struct Notice {
    pub kind: String,
    pub message: String,
    /// How many things it stands for. The kind and the message are those of the latest.
    pub count: u32,
}

pub(super) fn add(connection: &Connection, job: JobId, notice: &Notice) -> Result<()> {
    let sql = "UPDATE triggers SET notice_kind = ?, notice_message = ?, notice_count = notice_count + ? WHERE job = ?";
    let values = (&notice.kind, &notice.message, notice.count, job);
    Ok(connection.prepare_cached(sql)?.execute(values).map(drop)?)
}

impl Store {
    /// What is left to tell, and when the trigger last told anything.
    pub async fn notice(&self, job: JobId) -> Result<Option<(Notice, i64)>> {
        let sql = "SELECT notice_kind, notice_message, notice_count, notified FROM triggers WHERE job = ? AND notice_count > 0";
        self.with(move |connection| {
            let found = connection.query_row(sql, [job], |row| row.try_into());
            Ok(found.optional()?.map(|(kind, message, count, notified)| {
                (
                    Notice {
                        kind,
                        message,
                        count,
                    },
                    notified,
                )
            }))
        })
        .await
    }

    /// Notes a try at that time, which has told `count` things.
    pub async fn note_told(&self, job: JobId, time: i64, count: u32) -> Result<()> {
        let sql = "UPDATE triggers SET notified = ?, notice_count = notice_count - ? WHERE job = ?";
        self.with(move |connection| Ok(connection.execute(sql, (time, count, job)).map(drop)?))
            .await
    }
}
