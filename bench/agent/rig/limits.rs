//! Limits a minute, as buckets that fill steadily, with the headers that OpenAI and Anthropic document.

use std::time::{Duration, Instant};

use axum::http::{HeaderMap, HeaderName};

#[derive(clap::Args)]
#[group(id = "limits")]
pub struct Options {
    #[arg(long)]
    requests_a_minute: Option<f64>,
    /// OpenAI's, which counts a request and its reply when it comes
    #[arg(long)]
    tokens_a_minute: Option<f64>,
    /// Anthropic's. With these two, the headers are Anthropic's too
    #[arg(long)]
    input_tokens_a_minute: Option<f64>,
    /// It counts a reply once that is written, and so can be overdrawn
    #[arg(long)]
    output_tokens_a_minute: Option<f64>,
}

struct Bucket {
    name: &'static str,
    size: f64,
    level: f64,
    used: f64,
}

pub struct Limits {
    buckets: Vec<Bucket>,
    is_anthropic: bool,
    /// When the first request came, and the last.
    span: Option<(Instant, Instant)>,
    /// The largest share that had been used of a limit, when a request was last accepted.
    pub share_used: f64,
}

impl Limits {
    pub fn new(options: &Options) -> Self {
        let sizes = [
            ("requests", options.requests_a_minute),
            ("tokens", options.tokens_a_minute),
            ("input-tokens", options.input_tokens_a_minute),
            ("output-tokens", options.output_tokens_a_minute),
        ];
        let bucket = |(name, size): (_, Option<f64>)| {
            Some(Bucket {
                name,
                size: size?,
                level: size?,
                used: 0.0,
            })
        };
        Self {
            buckets: sizes.into_iter().filter_map(bucket).collect(),
            is_anthropic: options.input_tokens_a_minute.is_some(),
            span: None,
            share_used: 0.0,
        }
    }

    /// Counts a request, or gives the seconds until it would fit.
    pub fn admit(&mut self, input: f64, output: f64) -> Result<(), f64> {
        let now = Instant::now();
        let (first, last) = self.span.unwrap_or((now, now));
        self.span = Some((first, now));
        let cost = |bucket: &Bucket| match bucket.name {
            "requests" => 1.0,
            "tokens" => input + output,
            "input-tokens" => input,
            _ => 0.0,
        };
        let mut wait: f64 = 0.0;
        for bucket in &mut self.buckets {
            bucket.level = bucket
                .size
                .min(bucket.level + bucket.size * (now - last).as_secs_f64() / 60.0);
            wait = wait.max((cost(bucket) - bucket.level) / bucket.size * 60.0);
        }
        if wait > 0.0 {
            return Err(wait);
        }
        let minutes = 1.0 + (now - first).as_secs_f64() / 60.0;
        self.share_used = 0.0;
        for bucket in &mut self.buckets {
            bucket.level -= cost(bucket);
            bucket.used += if bucket.name == "output-tokens" {
                output
            } else {
                cost(bucket)
            };
            self.share_used = self.share_used.max(bucket.used / (bucket.size * minutes));
        }
        Ok(())
    }

    pub fn reply_ended(&mut self, output: f64) {
        for bucket in self
            .buckets
            .iter_mut()
            .filter(|bucket| bucket.name == "output-tokens")
        {
            bucket.level -= output;
        }
    }

    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for Bucket {
            name, size, level, ..
        } in &self.buckets
        {
            let full_in = Duration::from_secs_f64((size - level) / size * 60.0);
            let (remaining, reset) = match self.is_anthropic {
                true if *name != "requests" => (
                    (level / 1000.0).round() * 1000.0,
                    (jiff::Timestamp::now() + full_in).to_string(),
                ),
                true => (*level, (jiff::Timestamp::now() + full_in).to_string()),
                false => (*level, format!("{:.3}s", full_in.as_secs_f64())),
            };
            for (part, value) in [
                ("limit", size.to_string()),
                ("remaining", (remaining as u64).to_string()),
                ("reset", reset),
            ] {
                let header = match self.is_anthropic {
                    true => format!("anthropic-ratelimit-{name}-{part}"),
                    false => format!("x-ratelimit-{part}-{name}"),
                };
                headers.insert(
                    HeaderName::try_from(header).expect("a name"),
                    value.parse().expect("a value"),
                );
            }
        }
        headers
    }
}
