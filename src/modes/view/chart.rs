//! Where an eval's variants go on a chart of score against cost. Places are shares of an axis.

use serde_json::{Value, json};

use crate::modes::eval::VariantReport;

/// Round ends and steps that cover some values and zero.
struct Axis {
    low: f64,
    step: f64,
    steps: u32,
}

impl Axis {
    fn over(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.fold((0.0, 0.0), |(low, high), it| (it.min(low), it.max(high)));
        let span = if high > low { high - low } else { 1.0 };
        let unit = 10_f64.powf((span / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|times| times * unit)
            .into_iter()
            .find(|step| span / step <= 5.0)
            .unwrap_or(span);
        let low = (low / step).floor() * step;
        Self {
            low,
            step,
            steps: (((high - low) / step).ceil() as u32).max(1),
        }
    }

    fn place(&self, value: f64) -> f64 {
        (value - self.low) / (self.step * f64::from(self.steps))
    }

    fn ticks(&self, prefix: &str) -> Value {
        let digits = (-self.step.log10().floor()).max(0.0) as usize;
        let tick = |at: u32| {
            let value = self.low + self.step * f64::from(at);
            json!({ "at": self.place(value), "label": format!("{prefix}{value:.digits$}") })
        };
        (0..=self.steps).map(tick).collect()
    }
}

/// Tokens stand in for the cost unless every variant has a price, and one is above nothing.
pub fn of(variants: &[VariantReport]) -> Value {
    let is_priced = variants
        .iter()
        .all(|it| it.cost.is_some() || it.tokens == 0)
        && variants.iter().any(|it| it.cost > Some(0.0));
    let cost = |variant: &VariantReport| {
        if is_priced {
            variant.cost.unwrap_or(0.0)
        } else {
            variant.tokens as f64
        }
    };
    let ends = |variant: &VariantReport| variant.interval.unwrap_or([variant.score; 2]);
    let (x, y) = (
        Axis::over(variants.iter().map(cost)),
        Axis::over(variants.iter().flat_map(ends)),
    );
    let point = |it: &VariantReport| json!({ "x": x.place(cost(it)), "y": y.place(it.score), "ends": ends(it).map(|end| y.place(end)) });
    json!({
        "x_title": if is_priced { "Cost" } else { "Tokens" },
        "x_ticks": x.ticks(if is_priced { "$" } else { "" }),
        "y_ticks": y.ticks(""),
        "points": Value::from_iter(variants.iter().map(point)),
    })
}
