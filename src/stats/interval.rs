//! 95% intervals by a jackknife over batches of trials.
//!
//! Requests in one trial share queues and caches, so only trials are independent.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{Merge, merged};
use crate::result::Figure;

/// Trials are dealt into at most this many batches, so memory does not grow with them.
pub const BATCHES: u32 = 20;

/// The sum of squares about the mean.
pub(crate) fn scatter(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// The sum of all batches, and the sums that leave one out.
pub(super) struct Jackknife<T> {
    pub all: T,
    all_but_one: Vec<T>,
    t_quantile: f64,
}

impl<T: Merge + Default + Clone> Jackknife<T> {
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
        let law = StudentsT::new(0.0, 1.0, batches.len() as f64 - 1.0);
        Self { all, all_but_one, t_quantile: law.map_or(0.0, |law| law.inverse_cdf(0.975)) }
    }

    /// A statistic and half the width of its interval, which one batch cannot give.
    pub(super) fn estimate(&self, statistic: impl Fn(&T) -> f64) -> (f64, Option<f64>) {
        let replicas: Vec<f64> = self.all_but_one.iter().map(&statistic).collect();
        let count = replicas.len() as f64;
        let variance = (count - 1.0) / count * scatter(&replicas);
        (statistic(&self.all), (replicas.len() > 1).then(|| self.t_quantile * variance.sqrt()))
    }

    /// A statistic that cannot be negative.
    pub(super) fn figure(&self, statistic: impl Fn(&T) -> f64) -> Figure {
        let (value, margin) = self.estimate(statistic);
        Figure {
            value,
            low: margin.map(|margin| (value - margin).max(0.0)),
            high: margin.map(|margin| value + margin),
        }
    }

    /// A statistic between 0 and 1.
    pub(super) fn share(&self, statistic: impl Fn(&T) -> f64) -> Figure {
        let figure = self.figure(statistic);
        Figure { high: figure.high.map(|high| high.min(1.0)), ..figure }
    }
}
