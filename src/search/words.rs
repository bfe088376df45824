//! BM25.

use std::collections::HashMap;

/// BM25's usual k1 and b.
const SATURATION: f64 = 1.2;
const LENGTH_PENALTY: f64 = 0.75;
const STOP_WORDS: [&str; 22] = [
    "a", "an", "and", "are", "can", "do", "for", "from", "i", "in", "is", "it", "me", "my", "of",
    "on", "or", "please", "the", "to", "what", "with",
];

pub struct WordIndex {
    /// By term, the documents that have it and how much.
    postings: HashMap<String, Vec<(usize, f64)>>,
    lengths: Vec<f64>,
}

impl WordIndex {
    /// A document is some texts, each with the weight of its words.
    pub fn new<'a>(documents: impl Iterator<Item = Vec<(&'a str, f64)>>) -> Self {
        let (mut postings, mut lengths) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (position, texts) in documents.enumerate() {
            let mut weights: HashMap<String, f64> = HashMap::new();
            for (text, weight) in texts {
                for term in terms(text) {
                    *weights.entry(term).or_default() += weight;
                }
            }
            lengths.push(weights.values().sum());
            for (term, weight) in weights {
                postings.entry(term).or_default().push((position, weight));
            }
        }
        Self { postings, lengths }
    }

    /// One for each document. It is 0 for one that shares no word with `query`.
    pub fn scores(&self, query: &str) -> Vec<f64> {
        let count = self.lengths.len() as f64;
        let average = self.lengths.iter().sum::<f64>() / count;
        let mut terms = terms(query);
        terms.sort_unstable();
        terms.dedup();
        let mut scores = vec![0.0; self.lengths.len()];
        for postings in terms.iter().filter_map(|term| self.postings.get(term)) {
            let having = postings.len() as f64;
            let rarity = ((count - having + 0.5) / (having + 0.5)).ln_1p();
            for &(document, weight) in postings {
                let length =
                    1.0 - LENGTH_PENALTY + LENGTH_PENALTY * self.lengths[document] / average;
                scores[document] += rarity * weight / (weight + SATURATION * length);
            }
        }
        scores
    }
}

/// Chinese, Japanese and Korean, where words are not set apart or not set apart from their endings.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

fn terms(text: &str) -> Vec<String> {
    let chars: Vec<char> = text.chars().collect();
    let class = |c: &char| (is_unspaced(*c), c.is_alphabetic(), c.is_numeric());
    let mut terms = Vec::new();
    for run in chars.chunk_by(|a, b| class(a) == class(b)) {
        if is_unspaced(run[0]) {
            terms.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter));
        } else if run[0].is_alphanumeric() {
            let mut words = camel_case_words(run);
            // "GitHub" must also be found as "github".
            words.extend((words.len() > 1).then_some(run));
            let words = words
                .into_iter()
                .map(|w| String::from_iter(w).to_lowercase());
            let words = words.filter(|word| !STOP_WORDS.contains(&word.as_str()));
            terms.extend(words.map(stem));
        }
    }
    terms
}

/// `getHTTPStatus` is get, HTTP, Status; `URLs` is one word.
fn camel_case_words(run: &[char]) -> Vec<&[char]> {
    let (mut words, mut start) = (Vec::new(), 0);
    for at in 1..run.len() {
        let rest = &run[at + 1..];
        let ends_acronym = rest.first().is_some_and(|c| c.is_lowercase()) && rest != ['s'];
        if run[at].is_uppercase() && (run[at - 1].is_lowercase() || ends_acronym) {
            words.push(&run[start..at]);
            start = at;
        }
    }
    words.push(&run[start..]);
    words
}

/// Brings the usual English endings to one form, which need not be a word.
fn stem(mut word: String) -> String {
    const SHORTEST: usize = 3;
    if !word.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return word;
    }
    let keeps_s = ["ss", "us", "is"].iter().any(|end| word.ends_with(end));
    let steps: [&[&str]; 3] = [
        if keeps_s { &[] } else { &["s"] },
        &["ing", "ed", "ion"],
        &["ie", "e", "y", "i"],
    ];
    for endings in steps {
        let stems = endings.iter().filter_map(|end| word.strip_suffix(end));
        if let Some(length) = stems.map(str::len).find(|length| *length >= SHORTEST) {
            word.truncate(length);
        }
    }
    if let [.., before, last] = *word.as_bytes()
        && before == last
        && word.len() > SHORTEST
    {
        word.pop();
    }
    word
}
