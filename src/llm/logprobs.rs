//! Each choice's probability, from the log-probabilities of a reply that names one of them.
//!
//! A provider lists the likeliest tokens only at the places of the reply that it wrote. So the chosen
//! name is followed token by token. At each, the probability so far is divided among the names that
//! each listed token could begin. Names that leave the reply by the same token get equal parts.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Token {
    token: String,
    /// Exact, where `token` is only part of a character.
    bytes: Option<Vec<u8>>,
    /// JSON has no minus infinity, so an impossible token may have null.
    logprob: Option<f64>,
    top_logprobs: Option<Vec<Token>>,
}

impl Token {
    fn probability(&self) -> f64 {
        self.logprob.map_or(0.0, f64::exp)
    }

    fn text(&self) -> &[u8] {
        let exact = self.bytes.as_deref().filter(|bytes| !bytes.is_empty());
        exact.unwrap_or(self.token.as_bytes())
    }
}

/// `tokens` spell JSON whose last string is `names[chosen]`. `None` if they do not.
pub fn probabilities(tokens: &[Token], names: &[&str], chosen: usize) -> Option<Vec<f64>> {
    let quoted = Vec::from_iter(names.iter().map(|name| serde_json::json!(name).to_string()));
    let reply = Vec::from_iter(tokens.iter().flat_map(Token::text).copied());
    let start = memchr::memmem::rfind(&reply, quoted[chosen].as_bytes())?;
    let replies =
        Vec::from_iter((quoted.iter()).map(|it| [&reply[..start], it.as_bytes()].concat()));

    let mut probabilities = vec![0.0; names.len()];
    // The names that the reply may still turn out to be, and the probability of its coming this far.
    let (mut open, mut so_far) = (Vec::from_iter(0..names.len()), 1.0);
    let mut end = 0;
    for token in tokens {
        let at = end;
        end += token.text().len();
        if end <= start + 1 || at == end {
            continue;
        }
        let begun_by = |token: &Token| {
            let begins = |name: &usize| {
                let rest = &replies[*name][at..];
                rest.starts_with(token.text()) || token.text().starts_with(rest)
            };
            Vec::from_iter(open.iter().copied().filter(begins))
        };
        let written = (begun_by(token), token.probability());
        if written.0.len() < open.len() {
            let ways = other_ways(token, &open, begun_by);
            let total = written.1 + ways.iter().map(|(_, weight)| weight).sum::<f64>();
            if !total.is_normal() {
                return None;
            }
            for (names, weight) in ways {
                for name in &names {
                    probabilities[*name] += so_far * weight / total / names.len() as f64;
                }
            }
            so_far *= written.1 / total;
        }
        open = written.0;
        if open.len() == 1 {
            probabilities[chosen] += so_far;
            return Some(probabilities);
        }
    }
    None
}

/// What could have stood in the place of `written`: the names that each begins, and its probability.
fn other_ways(
    written: &Token,
    open: &[usize],
    begun_by: impl Fn(&Token) -> Vec<usize>,
) -> Vec<(Vec<usize>, f64)> {
    let listed = written.top_logprobs.as_deref().unwrap_or_default();
    let others = || listed.iter().filter(|it| it.text() != written.text());
    let mut ways = Vec::from_iter(
        others()
            .filter(|token| !token.text().is_empty())
            .map(|token| (begun_by(token), token.probability()))
            .filter(|(names, _)| !names.is_empty()),
    );
    let mut seen = begun_by(written);
    seen.extend(ways.iter().flat_map(|(names, _)| names));
    seen.sort_unstable();
    // A name that no listed token begins is no likelier than the last of them, nor than all that is
    // left. It gets that much, so that a short list never makes the choice look surer than it is.
    let unseen =
        Vec::from_iter((open.iter().copied()).filter(|it| seen.binary_search(it).is_err()));
    if !unseen.is_empty() {
        let taken = written.probability() + others().map(Token::probability).sum::<f64>();
        let least = listed.iter().map(Token::probability).fold(1.0, f64::min);
        let weight = (least * unseen.len() as f64).min(1.0 - taken).max(0.0);
        ways.push((unseen, weight));
    }
    ways
}
