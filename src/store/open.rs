//! Opening, migrating and closing the file.

use std::ffi::c_void;
use std::fs::OpenOptions;
use std::path::Path;
use std::ptr::null_mut;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior, ffi};

use super::Lock;
use super::lock::LOCKED_STORE;
use super::upgrade::MIGRATIONS;
use crate::data::error::{Context, Error, Kind, Result};
use crate::system::wait::{POLL, Wait};

pub const FILE: &str = "store.sqlite";
const BUSY_TIMEOUT: Duration = Duration::from_secs(120);

/// A shorter log is left for the next command: a checkpoint costs more than a short run does.
const LOG_WORTH_A_CHECKPOINT: u64 = 512 << 10;

/// # Safety
///
/// No other thread may be using SQLite. Once SQLite has been used, this does nothing.
pub unsafe fn configure_sqlite() {
    // SAFETY: these are the arguments that each option takes, and the caller vouches for the threads.
    unsafe {
        // Counting its memory takes a lock for each allocation.
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0);
        // Storing an effect makes a temporary table, for the `IN` of an index's condition. By default each
        // such table starts with 20 pages, which the C library keeps taking from the system and giving back.
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_PAGECACHE, null_mut::<c_void>(), 0, 0);
    }
}

pub fn connect(folder: Option<&Path>) -> Result<Connection> {
    let Some(folder) = folder else {
        let connection = Connection::open_in_memory()?;
        migrate(&connection)?;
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
    let connection = Connection::open(&path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    // On macOS a plain fsync stops at the drive's cache. Elsewhere this changes nothing.
    connection.pragma_update(None, "fullfsync", true)?;
    if version(&connection)? != MIGRATIONS.len() {
        // SQLite does not wait for another process while it changes the journal mode.
        let _alone = Lock::wait(folder, "migration")?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.busy_timeout(POLL)?;
        migrate(&connection)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
    }
    Ok(connection)
}

pub fn close(connection: Connection, folder: &Path) {
    let log = std::fs::metadata(folder.join(format!("{FILE}-wal")));
    let short = log.is_ok_and(|log| log.len() < LOG_WORTH_A_CHECKPOINT);
    // Either way the data is safe.
    let _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, short);
}

fn version(connection: &Connection) -> Result<usize> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok(version as usize)
}

fn migrate(connection: &Connection) -> Result<()> {
    // One that began by reading could not wait for another process to finish writing.
    let wait = Wait::new(LOCKED_STORE);
    let transaction = loop {
        match Transaction::new_unchecked(connection, TransactionBehavior::Immediate) {
            Err(busy) if busy.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                wait.check()?
            }
            begun => break begun?,
        }
    };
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
