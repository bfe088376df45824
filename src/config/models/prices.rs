//! What tokens cost: the user's own `price`, or the built-in table that `tools/prices.py` makes.

use crate::data::message::Usage;

const TABLE: &str = include_str!("prices.tsv");
/// Their models run nowhere else, so a name of theirs means the same model at a gateway.
const MAKERS: [&str; 3] = ["openai", "anthropic", "gemini"];
/// What a cache entry that lives for an hour costs, in times the rate of input.
const HOUR_LONG_WRITE: f64 = 2.0;

/// Dollars a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rates {
    pub input: f64,
    pub cached_input: f64,
    pub cache_write: f64,
    pub output: f64,
    pub reasoning: f64,
}

/// The tokens of a prompt that were written to the provider's cache.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CacheWrites {
    pub all: u64,
    pub for_an_hour: u64,
}

#[derive(Clone, Debug, PartialEq)]
struct Band {
    tier: &'static str,
    /// It holds for prompts of more tokens than this.
    above: u64,
    rates: Rates,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Price {
    /// Those of a tier go from short prompts to long ones. The first is the ordinary one.
    bands: Vec<Band>,
    pub is_built_in: bool,
}

/// A model's entry in the table.
pub struct Listing {
    pub price: Price,
    pub context: Option<u64>,
    pub longest_reply: Option<u64>,
}

impl From<Rates> for Price {
    fn from(rates: Rates) -> Self {
        let (tier, above) = ("default", 0);
        Self {
            bands: vec![Band { tier, above, rates }],
            is_built_in: false,
        }
    }
}

impl Price {
    pub fn ordinary(&self) -> Rates {
        self.bands[0].rates
    }

    /// `tier` is the request's `service_tier`.
    pub fn of(&self, usage: Usage, writes: CacheWrites, tier: Option<&str>) -> f64 {
        let band = |tier: &str| {
            let holds = |band: &&Band| band.tier == tier && usage.prompt_tokens > band.above;
            self.bands.iter().rfind(holds).map(|band| band.rates)
        };
        let rates = tier.and_then(band).or_else(|| band("default"));
        let rates = rates.unwrap_or(self.ordinary());
        let cached = usage.cached_tokens.unwrap_or(0).min(usage.prompt_tokens);
        let written = writes.all.min(usage.prompt_tokens - cached);
        let for_an_hour = writes.for_an_hour.min(written);
        let reasoning = usage.reasoning_tokens.unwrap_or(0);
        let reasoning = reasoning.min(usage.completion_tokens);
        let items = [
            (usage.prompt_tokens - cached - written, rates.input),
            (cached, rates.cached_input),
            (written - for_an_hour, rates.cache_write),
            (for_an_hour, rates.input * HOUR_LONG_WRITE),
            (usage.completion_tokens - reasoning, rates.output),
            (reasoning, rates.reasoning),
        ];
        let millionths = items.iter().map(|(tokens, rate)| *tokens as f64 * rate);
        millionths.sum::<f64>() / 1e6
    }
}

/// The table's source and date.
pub fn edition() -> &'static str {
    let heading = TABLE.lines().next().unwrap_or_default();
    heading.trim_start_matches("# ")
}

/// With no `provider`, the model is looked for among the makers'.
pub fn listing(provider: Option<&str>, model: &str) -> Option<Listing> {
    let providers = provider.as_ref().map_or(&MAKERS[..], std::slice::from_ref);
    providers.iter().find_map(|provider| {
        let start = format!("\n{provider}\t{model}\t");
        let rows: Vec<Vec<&'static str>> = (TABLE.match_indices(&start))
            .filter_map(|(at, _)| TABLE[at + start.len()..].lines().next())
            .map(|row| row.split('\t').collect())
            .collect();
        let first = rows.first()?;
        let size = |column: usize| first[column].parse().ok().filter(|tokens| *tokens > 0);
        Some(Listing {
            price: Price {
                bands: rows.iter().map(|row| band(row)).collect::<Option<_>>()?,
                is_built_in: true,
            },
            context: size(0),
            longest_reply: size(1),
        })
    })
}

fn band(row: &[&'static str]) -> Option<Band> {
    let [_, _, tier, above, input, cached, written, output, reasoning] = *row else {
        return None;
    };
    Some(Band {
        tier,
        above: above.parse().ok()?,
        rates: Rates {
            input: input.parse().ok()?,
            cached_input: cached.parse().ok()?,
            cache_write: written.parse().ok()?,
            output: output.parse().ok()?,
            reasoning: reasoning.parse().ok()?,
        },
    })
}

#[test]
fn every_row_of_the_table_is_read() {
    for row in TABLE.lines().filter(|row| !row.starts_with('#')) {
        let cells: Vec<_> = row.split('\t').collect();
        let listed = listing(Some(cells[0]), cells[1]).expect(row);
        assert!(listed.price.bands.contains(&band(&cells[2..]).unwrap()));
        let first = &listed.price.bands[0];
        assert_eq!((first.tier, first.above), ("default", 0), "{row}");
    }
}
