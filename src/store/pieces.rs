//! JSON whose long strings, and the leading runs of whose arrays and maps, are stored once by hash.
//! A history that has grown by one message therefore costs one message, however often it is stored.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::Write;

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::JobId;
use crate::data::digest::Digest;
use crate::data::effect::Json;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::secret;

/// JSON text never holds this character unescaped.
const MARK: char = '\u{1}';
const HASH_DIGITS: usize = 32;
/// Below these sizes, a piece's row and references cost more than they save.
const LONG_STRING: usize = 256;
const LONG_RUN: usize = 512;
/// A shorter history is not cut: a new piece changes two pages of indexes, which is more to write.
const LONG_TEXT: usize = 4 * LONG_RUN;
/// So much is written in a few milliseconds, which other runs' records wait for.
const LONGEST_PIECE: usize = 512 << 10;
/// The least that a new piece writes.
const PAGE: usize = 4096;

pub fn pack(connection: &Connection, job: JobId, data: &impl Serialize) -> Result<String> {
    pack_json(connection, job, &Json::of(data))
}

thread_local! {
    /// What [`pack_shared`] last packed on this thread, which has one connection.
    static SHARED: RefCell<Option<(JobId, Json, String)>> = const { RefCell::new(None) };
}

/// [`pack_json`], for a text that a job's runs may have in common, as a batch's rows do their tools.
pub fn pack_shared(connection: &Connection, job: JobId, json: &Json) -> Result<String> {
    SHARED.with_borrow_mut(|last| match last {
        Some((owner, text, packed)) if *owner == job && text.text() == json.text() => {
            Ok(packed.clone())
        }
        _ => {
            let packed = pack_json(connection, job, json)?;
            *last = Some((job, json.clone(), packed.clone()));
            Ok(packed)
        }
    })
}

/// Call when a transaction is undone, and its pieces with it.
pub fn forget_shared() {
    SHARED.take();
}

pub fn pack_json(connection: &Connection, job: JobId, json: &Json) -> Result<String> {
    pack_except(connection, job, json, &[])
}

/// [`pack_json`], for JSON that has an `Origin` at that pointer. Its paths are stored as they are,
/// since `resume` needs them to find the configuration that has the secrets.
pub fn pack_with_paths(
    connection: &Connection,
    job: JobId,
    json: &Json,
    origin: &str,
) -> Result<String> {
    let paths = ["script", "folder"].map(|field| format!("{origin}/{field}"));
    pack_except(connection, job, json, &paths)
}

fn pack_except(
    connection: &Connection,
    job: JobId,
    json: &Json,
    shown: &[String],
) -> Result<String> {
    cut_up(json, shown, LONG_RUN, &mut |hash, body| {
        save(connection, job, hash, body)
    })
}

/// Pieces that are few enough for one commit.
pub type Load = Vec<(Digest, Vec<u8>)>;

/// As [`pack_json`], for a large value. Its runs are long, and the caller must [`save`] the pieces.
pub fn pack_in_loads(json: &Json) -> Result<(String, Vec<Load>)> {
    let (mut loads, mut bytes) = (vec![Load::new()], 0);
    let packed = cut_up(json, &[], LONGEST_PIECE, &mut |hash, body| {
        bytes += body.len().max(PAGE);
        let place = bytes / LONGEST_PIECE;
        loads.resize_with(place + 1, Load::new);
        loads[place].push((hash, body.to_vec()));
        Ok(())
    })?;
    Ok((packed, loads))
}

pub fn save(connection: &Connection, job: JobId, hash: Digest, body: &[u8]) -> Result<()> {
    let execute =
        |sql, values: &[&dyn rusqlite::ToSql]| connection.prepare_cached(sql)?.execute(values);
    if execute(
        "INSERT OR IGNORE INTO piece_uses VALUES (?, ?)",
        params![job, hash],
    )? > 0
    {
        let sql = "INSERT OR IGNORE INTO pieces VALUES (?, CAST(? AS TEXT))";
        execute(sql, params![hash, body])?;
    }
    Ok(())
}

type Keep<'a> = &'a mut dyn FnMut(Digest, &[u8]) -> Result<()>;

fn cut_up(json: &Json, shown: &[String], long_run: usize, keep: Keep) -> Result<String> {
    let mut json = Cow::Borrowed(json);
    // String by string, since a secret may also look like a number or a piece of syntax.
    if secret::needs_hiding(json.text()) {
        let mut value = parse(json.text())?;
        let kept = Vec::from_iter(shown.iter().map(|at| value.pointer(at).cloned()));
        secret::rewrite(&mut value, secret::hide);
        for (at, kept) in shown.iter().zip(kept) {
            if let (Some(field), Some(kept)) = (value.pointer_mut(at), kept) {
                *field = kept;
            }
        }
        json = Cow::Owned(Json::of(&value));
    }
    if json.text().len() < LONG_STRING {
        return Ok(json.text().to_owned());
    }
    let mut packer = Packer {
        keep,
        long_run,
        text: Vec::with_capacity(2 * LONG_RUN),
    };
    packer.write(json.text())?;
    String::from_utf8(packer.text).context(Kind::Store, || "cannot store a value".into())
}

struct Packer<'a> {
    keep: Keep<'a>,
    long_run: usize,
    text: Vec<u8>,
}

impl Packer<'_> {
    fn write(&mut self, json: &str) -> Result<()> {
        // A record's own fields seldom come again in the same combination.
        let uncut_levels = match json.len() < LONG_TEXT {
            true => usize::MAX,
            false => usize::from(json.starts_with('{')),
        };
        let mut open = Vec::new();
        let mut rest = json;
        while let Some(&byte) = rest.as_bytes().first() {
            let start = self.text.len();
            match byte {
                b'"' => {
                    let (string, after) = rest.split_at(string_length(rest.as_bytes()));
                    rest = after;
                    if string.len() < LONG_STRING {
                        self.text.extend_from_slice(string.as_bytes());
                    } else {
                        self.write_long_string(string)?;
                    }
                    continue;
                }
                b'[' | b'{' => open.push(start),
                b',' | b']' | b'}' => {
                    if let Some(run) = open.last().filter(|_| open.len() > uncut_levels) {
                        self.cut(*run)?;
                    }
                    open.pop_if(|_| byte != b',');
                }
                _ => {}
            }
            self.text.push(byte);
            rest = &rest[1..];
        }
        Ok(())
    }

    /// Swaps the text from `start` on for a reference, if there is enough of it.
    fn cut(&mut self, start: usize) -> Result<()> {
        if self.text.len() - start < self.long_run {
            return Ok(());
        }
        let hash = Digest::of(&self.text[start..]);
        (self.keep)(hash, &self.text[start..])?;
        self.text.truncate(start);
        self.refer_to(hash)
    }

    fn write_long_string(&mut self, mut string: &str) -> Result<()> {
        while !string.is_empty() {
            let (piece, rest) = string.split_at(string.floor_char_boundary(LONGEST_PIECE));
            let hash = Digest::of(piece.as_bytes());
            (self.keep)(hash, piece.as_bytes())?;
            self.refer_to(hash)?;
            string = rest;
        }
        Ok(())
    }

    fn refer_to(&mut self, hash: Digest) -> Result<()> {
        write!(self.text, "{MARK}{hash}").context(Kind::Store, || "cannot store a value".into())
    }
}

/// The length, with its quotes, of the string that `json` starts with.
fn string_length(json: &[u8]) -> usize {
    let mut at = 1;
    while let Some(found) = json
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        at += found + 1;
        if json[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    json.len()
}

/// Whatever was stored must come back, and its depth was checked where it came in.
fn parse(json: &str) -> Result<Value> {
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.disable_recursion_limit();
    Value::deserialize(&mut parser).context(Kind::Store, || "a stored value is damaged".into())
}

/// The pieces that a packed text, or the body of a piece, refers to.
pub fn references(packed: &str) -> impl Iterator<Item = Digest> {
    let marked = packed.split(MARK).skip(1);
    marked.filter_map(|rest| Digest::parse(rest.get(..HASH_DIGITS)?))
}

pub fn delete_unused(connection: &Connection) -> Result<()> {
    let sql = "DELETE FROM pieces WHERE hash NOT IN (SELECT hash FROM piece_uses)";
    Ok(connection.execute(sql, []).map(drop)?)
}

/// The value that a packed column stands for.
pub fn unpack(connection: &Connection, packed: &str) -> Result<Value> {
    let json = expand(connection, packed)?;
    let mut value = parse(&json)?;
    if secret::has_placeholder(&json) {
        secret::rewrite(&mut value, secret::restore);
    }
    Ok(value)
}

/// Its JSON text, with the secrets still hidden.
fn expand(connection: &Connection, packed: &str) -> Result<String> {
    let mut json = String::with_capacity(packed.len());
    // A long history is a long chain of pieces, so this does not recurse.
    let mut unread = vec![(packed.to_owned(), 0)];
    while let Some((text, from)) = unread.pop() {
        let Some((before, after)) = text[from..].split_once(MARK) else {
            json.push_str(&text[from..]);
            continue;
        };
        json.push_str(before);
        let hash = after.get(..HASH_DIGITS).and_then(Digest::parse);
        let hash = hash.ok_or_else(|| Error::new(Kind::Store, "a stored value is damaged"))?;
        let mut select = connection.prepare_cached("SELECT body FROM pieces WHERE hash = ?")?;
        let body = select.query_row([hash], |row| row.get(0))?;
        let rest = from + before.len() + MARK.len_utf8() + HASH_DIGITS;
        unread.extend([(text, rest), (body, 0)]);
    }
    Ok(json)
}
