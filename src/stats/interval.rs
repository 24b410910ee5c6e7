//! 95% intervals by a jackknife over batches of trials.
//!
//! Requests in one trial share queues and caches, so only trials are independent.

use super::rare::Unseen;
use super::{Histogram, Merge, merged};
use crate::result::{Figure, Jackknife};

/// The sum of all batches, and the sums that leave one out.
pub(super) struct Sums<T> {
    pub all: T,
    all_but_one: Vec<T>,
}

impl<T: Merge + Default + Clone> Sums<T> {
    pub(super) fn new(batches: &[T]) -> Self {
        let (mut all, mut all_but_one) = (T::default(), Vec::new());
        for batch in batches {
            all_but_one.push(all.clone());
            all.merge(batch);
        }
        let mut later = T::default();
        for (sum, batch) in all_but_one.iter_mut().zip(batches).rev() {
            sum.merge(&later);
            later = merged([&later, batch]);
        }
        Self { all, all_but_one }
    }

    /// A statistic, and how it moves without each batch.
    pub(super) fn estimate(&self, statistic: impl Fn(&T) -> f64) -> (f64, Jackknife) {
        let value = statistic(&self.all);
        (value, Jackknife::new(value, self.all_but_one.iter().map(statistic)))
    }

    /// A statistic that cannot be negative.
    pub(super) fn figure(&self, statistic: impl Fn(&T) -> f64) -> Figure {
        let (value, jackknife) = self.estimate(statistic);
        let margin = jackknife.margin();
        let (low, high) =
            (margin.map(|margin| (value - margin).max(0.0)), margin.map(|margin| value + margin));
        Figure { value, low, high, jackknife }
    }

    /// A statistic between 0 and 1.
    pub(super) fn share(&self, statistic: impl Fn(&T) -> f64) -> Figure {
        let figure = self.figure(statistic);
        Figure { high: figure.high.map(|high| high.min(1.0)), ..figure }
    }

    /// A mean latency, with room above it for what rare events may add.
    pub(super) fn mean(&self, latency: impl Fn(&T) -> &Histogram, unseen: Unseen) -> Figure {
        let figure = self.figure(|sum| latency(sum).mean());
        let more = (unseen.mean_delay_s - figure.jackknife.above_typical()).max(0.0);
        Figure {
            high: figure.high.map(|high| high + more),
            jackknife: figure.jackknife.with_unseen(more),
            ..figure
        }
    }

    /// A percentile, by Woodruff's method: the interval of the share of requests that are slower, read
    /// back through the distribution. It follows a tail that jumps, which a symmetric interval cannot.
    pub(super) fn percentile(
        &self,
        latency: impl Fn(&T) -> &Histogram,
        share: f64,
        unseen: Unseen,
    ) -> Figure {
        let (value, jackknife) = self.estimate(|sum| latency(sum).quantile(share));
        let slower_than = |seconds: f64| self.estimate(|sum| latency(sum).share_above(seconds)).1;
        let slower = slower_than(value);
        let Some(margin) = slower.margin() else { return Figure::new(value, None, None) };
        // The slow requests that rare events should have brought, less those that some batches did have.
        let missing = (unseen.share - slower.above_typical()).clamp(0.0, 1.0);
        let at = |rank: f64| (rank < 1.0).then(|| latency(&self.all).quantile(rank));
        let more = at(share / (1.0 - missing)).map_or(f64::INFINITY, |higher| higher - value);
        // More requests are slower than the lower end, so their share is less certain, and moves it again.
        let lower = |low: f64, _| {
            low.min(latency(&self.all).quantile(share - slower_than(low).margin().unwrap_or(0.0)))
        };
        let (low, high) = (Some((0..3).fold(value, lower)), at((share + margin) / (1.0 - missing)));
        Figure { value, low, high, jackknife: jackknife.with_unseen(more) }
    }
}
