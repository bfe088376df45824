//! Opening, migrating and closing the file.

use std::fs::OpenOptions;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use super::Lock;
use crate::data::error::{Context, Error, Kind, Result};

const FILE: &str = "store.sqlite";

/// In order. The file's `user_version` is how many it has had. A released one is never edited.
const MIGRATIONS: &[(&str, &str)] = &[
    ("first tables", include_str!("schema.sql")),
    // The Temporal queue that has the run's attempt, until it is collected.
    (
        "rows that are away",
        "ALTER TABLE runs ADD COLUMN away TEXT",
    ),
];

/// A shorter log is left for the next command: folding it in costs more than a short run does.
const LOG_WORTH_FOLDING: u64 = 512 << 10;

pub fn connect(folder: Option<&Path>) -> Result<Connection> {
    let Some(folder) = folder else {
        let mut connection = Connection::open_in_memory()?;
        migrate(&mut connection)?;
        return Ok(connection);
    };
    let path = crate::system::home::create_private(folder.to_owned())?.join(FILE);
    // Closing any handle on the file would drop SQLite's locks on it, so only a new one is touched.
    if !path.exists() {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let created = options.append(true).create(true).open(&path);
        created.context(Kind::Store, || format!("cannot make {FILE}"))?;
    }
    let mut connection = Connection::open(&path)?;
    connection.busy_timeout(Duration::from_secs(120))?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    if version(&connection)? != MIGRATIONS.len() {
        // SQLite does not wait for another process while it changes the journal mode.
        let _alone = Lock::wait(folder, "migration")?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        migrate(&mut connection)?;
    }
    Ok(connection)
}

pub fn close(connection: Connection, folder: &Path) {
    let log = std::fs::metadata(folder.join(format!("{FILE}-wal")));
    let short = log.is_ok_and(|log| log.len() < LOG_WORTH_FOLDING);
    // Either way the data is safe.
    let _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, short);
}

fn version(connection: &Connection) -> Result<usize> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok(version as usize)
}

fn migrate(connection: &mut Connection) -> Result<()> {
    // One that began by reading could not wait for another process to finish writing.
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found = version(&transaction)?;
    let known = MIGRATIONS.len();
    let missing = MIGRATIONS.get(found..).ok_or_else(|| {
        let message = format!("the journal has format {found}; this mcp-run reads up to {known}");
        Error::new(Kind::Store, message).with_hint("upgrade mcp-run, or set MCP_RUN_HOME elsewhere")
    })?;
    for (name, sql) in missing {
        let applied = transaction.execute_batch(sql);
        applied.context(Kind::Store, || format!("the migration \"{name}\" failed"))?;
    }
    transaction.pragma_update(None, "user_version", known as u32)?;
    Ok(transaction.commit()?)
}
