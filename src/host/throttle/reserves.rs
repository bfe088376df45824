//! Keeps calls that are in flight together within a budget. Each holds a reserve of what it is likely to
//! cost, and the next waits while the reserves cover all that is left.

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::data::effect::Effect;
use crate::data::message::Usage;
use crate::host::shared::Host;
use crate::llm::{Model, prompt_bytes};

#[derive(Default)]
pub struct Reserves {
    /// Locked by the call that is next.
    line: tokio::sync::Mutex<()>,
    released: Notify,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    calls: usize,
    tokens: u64,
    cost: f64,
}

/// Drop it once what the call has cost is counted as spent.
pub struct Reserve<'a> {
    reserves: &'a Reserves,
    tokens: u64,
    cost: f64,
}

impl Host {
    /// Waits until the budget has room beside the calls in flight, or is spent. `None` with no budget.
    pub(in crate::host) async fn reserve(
        &self,
        model: &Model,
        effect: Effect<'_>,
    ) -> Option<Reserve<'_>> {
        let (budget, reserves) = (&self.settings.budget, &self.model_throttle.reserves);
        if budget.tokens.is_none() && budget.cost.is_none() {
            return None;
        }
        let _next_in_line = reserves.line.lock().await;
        while reserves
            .with_held(|| self.spent())
            .is_some_and(|all| budget.overspent(all).is_some())
        {
            reserves.released.notified().await;
        }
        let likely = match effect {
            Effect::Chat { request, .. } => {
                model.likely_usage(prompt_bytes(request), request.max_tokens)
            }
            Effect::Embed { texts, .. } | Effect::Index { texts, .. } => {
                model.likely_usage(texts.iter().map(String::len).sum(), Some(0))
            }
            _ => model.likely_usage(0, None),
        };
        // A call of unknown cost goes alone.
        let cost = likely.cost.or(budget.cost).unwrap_or(0.0);
        let tokens = likely.total_tokens().min(u32::MAX.into());
        let mut held = reserves.held.lock();
        held.calls += 1;
        held.tokens += tokens;
        held.cost += cost;
        Some(Reserve {
            reserves,
            tokens,
            cost,
        })
    }
}

impl Reserves {
    /// `spent` and the reserves together, unless none is held.
    fn with_held(&self, spent: impl FnOnce() -> Usage) -> Option<Usage> {
        // Locked first, or a call that ends on another thread would be in neither.
        let held = self.held.lock();
        let mut spent = spent();
        spent += Usage {
            prompt_tokens: held.tokens,
            cost: Some(held.cost),
            ..Usage::default()
        };
        (held.calls > 0).then_some(spent)
    }
}

impl Drop for Reserve<'_> {
    fn drop(&mut self) {
        let mut held = self.reserves.held.lock();
        held.calls -= 1;
        held.tokens -= self.tokens;
        held.cost -= self.cost;
        self.reserves.released.notify_one();
    }
}
