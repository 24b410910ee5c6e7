//! Tokens by the price that they carry, and what they cost.

use serde::{Deserialize, Serialize};

use super::{Merge, merge_by_field, merged};
use crate::engine::Outcome;
use crate::result::{Causes, CostByCause, Tokens};
use crate::scenario::{Config, Load};
use crate::workload::Request;

/// The flags that make up the index of a [`Bill`].
pub(super) const LONG: usize = 1;
pub(super) const PING: usize = 2;
pub(super) const SPILLED: usize = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Bill {
    pub requests: u64,
    pub tokens: Tokens,
    pub uncached: Causes<u64>,
}

/// A bill for each combination of the flags. Prices are applied once, at the end.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Bills {
    by_flags: [Bill; 8],
}

/// US dollars at token prices.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Cost {
    pub by_cause: CostByCause,
    pub total: f64,
    pub spilled: f64,
    pub without_cache: f64,
}

merge_by_field! {
    Bill { requests, tokens, uncached }
    Bills { by_flags }
    Cost { by_cause, total, spilled, without_cache }
    CostByCause { cached, uncached, write_premium, output, pings }
    Causes<f64> { new, unaligned, elsewhere, expired, evicted, not_ready }
}

impl Bills {
    #[inline]
    pub(super) fn add(&mut self, request: &Request, outcome: &Outcome, long_over: u32) {
        let flag = |set: bool, flag: usize| if set { flag } else { 0 };
        let flags = flag(request.input_tokens > long_over, LONG)
            | flag(request.ping, PING)
            | flag(outcome.spilled, SPILLED);
        let bill = &mut self.by_flags[flags];
        bill.requests += 1;
        bill.tokens.input += u64::from(request.input_tokens);
        bill.tokens.cached += u64::from(outcome.reuse.cached);
        bill.tokens.written += u64::from(outcome.reuse.written);
        bill.tokens.output += u64::from(request.output_tokens);
        bill.uncached = bill.uncached.zip(outcome.reuse.uncached, |sum, tokens| sum + u64::from(tokens));
    }

    /// The sum of the bills whose flags, among those of `mask`, are `wanted`.
    pub(super) fn sum(&self, mask: usize, wanted: usize) -> Bill {
        merged(
            self.by_flags
                .iter()
                .enumerate()
                .filter(|(flags, _)| flags & mask == wanted)
                .map(|(_, bill)| bill),
        )
    }

    /// All but the pings.
    pub(super) fn real(&self) -> Bill {
        self.sum(PING, 0)
    }

    pub(super) fn cost(&self, config: &Config, load: &Load) -> Cost {
        let mut cost = Cost::default();
        for (flags, Bill { tokens, uncached, .. }) in self.by_flags.iter().enumerate() {
            let rates = config.rates(load, if flags & LONG == 0 { 0 } else { u32::MAX });
            let output = rates.output * tokens.output as f64;
            let plain = |tokens: u64| rates.input * tokens as f64;
            let parts = CostByCause {
                cached: rates.cached * tokens.cached as f64,
                uncached: uncached.zip(*uncached, |tokens, _| plain(tokens)),
                write_premium: (rates.written - rates.input) * tokens.written as f64,
                output,
                pings: 0.0,
            };
            let total = parts.cached + plain(tokens.input - tokens.cached) + parts.write_premium + output;
            let spilled = if flags & SPILLED == 0 { 0.0 } else { total };
            cost.merge(&match flags & PING {
                0 => Cost { by_cause: parts, total, spilled, without_cache: plain(tokens.input) + output },
                _ => Cost {
                    by_cause: CostByCause { pings: total, ..Default::default() },
                    total,
                    spilled,
                    without_cache: 0.0,
                },
            });
        }
        cost
    }
}
