//! Notes that outlive a chat, with full-text search.

use rusqlite::params;

use super::Store;
use crate::data::effect::timestamp;
use crate::data::error::Result;
use crate::data::secret;

/// More words than this add time and nothing to the ranking.
const MAX_QUERY_WORDS: usize = 256;

impl Store {
    /// Saving a note again changes nothing.
    pub async fn save_memory(&self, text: &str) -> Result<()> {
        let text = secret::redact(text).into_owned();
        self.with(move |connection| {
            let sql = "INSERT OR IGNORE INTO memories (text, saved) VALUES (?, ?)";
            if connection.execute(sql, params![text, timestamp()])? > 0 {
                let sql = "INSERT INTO memory_words (rowid, words) VALUES (last_insert_rowid(), ?)";
                connection.execute(sql, [words(&text, true).join(" ")])?;
            }
            Ok(())
        })
        .await
    }

    /// Notes that share a word with `query`, best first. With no words, the latest notes.
    pub async fn search_memory(&self, query: &str, count: usize) -> Result<Vec<String>> {
        let quoted: Vec<_> = words(query, false)
            .iter()
            .take(MAX_QUERY_WORDS)
            .map(|word| format!("\"{word}\""))
            .collect();
        let sql = match quoted.is_empty() {
            true => "SELECT text FROM memories WHERE ? = '' ORDER BY id DESC LIMIT ?",
            false => {
                "SELECT text FROM memory_words JOIN memories ON id = memory_words.rowid
                 WHERE memory_words MATCH ? ORDER BY rank, id DESC LIMIT ?"
            }
        };
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        self.with(move |connection| {
            let mut select = connection.prepare_cached(sql)?;
            let notes = select.query_map(params![quoted.join(" OR "), count], |row| row.get(0))?;
            Ok(notes.collect::<Result<_, _>>()?)
        })
        .await
    }
}

/// Chinese, Japanese and Korean are not split at spaces, so they count by pairs of characters. A
/// note also gets each single one, for a query of one character.
fn words(text: &str, singles: bool) -> Vec<String> {
    let unspaced = |c: &char| matches!(c, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}');
    let mut words = Vec::new();
    for word in text.split(|c: char| !c.is_alphanumeric()) {
        let characters: Vec<_> = word.chars().collect();
        for run in characters.chunk_by(|a, b| unspaced(a) == unspaced(b)) {
            if !unspaced(&run[0]) || run.len() == 1 {
                words.push(String::from_iter(run));
                continue;
            }
            words.extend(run.windows(2).map(String::from_iter));
            if singles {
                words.extend(run.iter().map(char::to_string));
            }
        }
    }
    words
}
