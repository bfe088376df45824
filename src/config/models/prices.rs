//! What tokens cost: the user's own `price`, or the built-in table that `tools/prices.py` makes.

use crate::data::message::Usage;

const TABLE: &str = include_str!("prices.tsv");
/// Their models run nowhere else, so a name of theirs means the same model at a gateway.
const MAKERS: [&str; 3] = ["openai", "anthropic", "gemini"];

/// Dollars a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rates {
    pub input: f64,
    pub cached_input: f64,
    pub cache_write: f64,
    /// For a cache entry that is kept for an hour or more.
    pub long_write: f64,
    pub output: f64,
    pub reasoning: f64,
}

/// What a reply says of its price, beside its `Usage`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Billing {
    /// The prompt's tokens that were written to the cache, and those of them that are kept for long.
    pub cache_writes: u64,
    pub long_writes: u64,
    pub tier: Option<&'static str>,
    pub is_in_us: bool,
}

/// The table's name for a `service_tier` or a `speed`. `None` for one that leaves the choice open.
pub fn tier(name: &str) -> Option<&'static str> {
    let tiers = ["flex", "priority", "fast", "ultrafast"];
    let tier = tiers.into_iter().find(|tier| *tier == name);
    (!matches!(name, "" | "auto")).then(|| tier.unwrap_or("default"))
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
    /// What the rates are multiplied by for a reply that was made in the US.
    in_us: f64,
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
            in_us: 1.0,
            is_built_in: false,
        }
    }
}

impl Price {
    pub fn ordinary(&self) -> Rates {
        self.bands[0].rates
    }

    pub fn of(&self, usage: Usage, billing: Billing) -> f64 {
        let band = |tier: &str| {
            let holds = |band: &&Band| band.tier == tier && usage.prompt_tokens > band.above;
            self.bands.iter().rfind(holds).map(|band| band.rates)
        };
        // At OpenAI, `fast` is another name for `priority`.
        let tiers = [
            billing.tier,
            billing
                .tier
                .filter(|it| *it == "fast")
                .and(Some("priority")),
        ];
        let rates = tiers
            .into_iter()
            .flatten()
            .chain(["default"])
            .find_map(band);
        let rates = rates.unwrap_or(self.ordinary());
        let cached = usage.cached_tokens.unwrap_or(0).min(usage.prompt_tokens);
        let written = billing.cache_writes.min(usage.prompt_tokens - cached);
        let long = billing.long_writes.min(written);
        let reasoning = usage.reasoning_tokens.unwrap_or(0);
        let reasoning = reasoning.min(usage.completion_tokens);
        let items = [
            (usage.prompt_tokens - cached - written, rates.input),
            (cached, rates.cached_input),
            (written - long, rates.cache_write),
            (long, rates.long_write),
            (usage.completion_tokens - reasoning, rates.output),
            (reasoning, rates.reasoning),
        ];
        let millionths = items.iter().map(|(tokens, rate)| *tokens as f64 * rate);
        millionths.sum::<f64>() / 1e6 * if billing.is_in_us { self.in_us } else { 1.0 }
    }
}

/// The table's source and date.
pub fn edition() -> &'static str {
    let heading = TABLE.lines().next().unwrap_or_default();
    heading.trim_start_matches("# ")
}

/// With no `provider`, the model is looked for among the makers'.
pub fn listing(provider: Option<&str>, model: &str) -> Option<Listing> {
    // A fine-tune, `ft:BASE:ORGANISATION:SUFFIX:ID`, is listed as `ft:BASE`.
    let base_end = model
        .match_indices(':')
        .nth(1)
        .filter(|_| model.starts_with("ft:"));
    let model = base_end.map_or(model, |(end, _)| &model[..end]);
    let providers = provider.as_ref().map_or(&MAKERS[..], std::slice::from_ref);
    providers.iter().find_map(|provider| {
        let start = format!("\n{provider}\t{model}\t");
        let rows: Vec<Vec<&'static str>> = memchr::memmem::find_iter(TABLE.as_bytes(), &start)
            .filter_map(|at| TABLE[at + start.len()..].lines().next())
            .map(|row| row.split('\t').collect())
            .collect();
        let first = rows.first()?;
        let size = |column: usize| first[column].parse().ok().filter(|tokens| *tokens > 0);
        Some(Listing {
            price: Price {
                bands: rows.iter().map(|row| band(row)).collect::<Option<_>>()?,
                in_us: first[2].parse().ok()?,
                is_built_in: true,
            },
            context: size(0),
            longest_reply: size(1),
        })
    })
}

fn band(row: &[&'static str]) -> Option<Band> {
    let [
        _,
        _,
        _,
        tier,
        above,
        input,
        cached,
        written,
        output,
        reasoning,
        long,
    ] = *row
    else {
        return None;
    };
    Some(Band {
        tier,
        above: above.parse().ok()?,
        rates: Rates {
            input: input.parse().ok()?,
            cached_input: cached.parse().ok()?,
            cache_write: written.parse().ok()?,
            long_write: long.parse().ok()?,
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
