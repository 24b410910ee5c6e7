//! An estimate with its interval, and the difference between two.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// Trials are dealt into at most this many batches, so memory does not grow with them.
pub const BATCHES: u32 = 20;

/// An estimate with its 95% interval, which covers sampling error and not the assumptions.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Figure {
    /// The estimate.
    pub value: f64,
    /// The interval's lower end; null with one trial.
    pub low: Option<f64>,
    /// The interval's upper end; null with one trial, or where the trials are too few to give one.
    pub high: Option<f64>,
    /// What pairs it with another cell's figure. It is not stored.
    #[serde(skip)]
    pub jackknife: Jackknife,
}

/// How far an estimate moves when each batch of trials is left out in turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Jackknife {
    moves: [f32; BATCHES as usize],
    batches: u8,
    /// What rare events that no batch met may add to the estimate; the largest `f32` for any amount.
    unseen: f32,
}

/// One figure less another, with a 95% interval. An end is null where the trials cannot give it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// The estimate.
    pub value: f64,
    /// The interval's lower end.
    pub low: Option<f64>,
    /// The interval's upper end.
    pub high: Option<f64>,
}

impl Figure {
    /// A figure that cannot be paired.
    pub fn new(value: f64, low: Option<f64>, high: Option<f64>) -> Self {
        Self { value, low, high, jackknife: Jackknife::default() }
    }

    /// The interval, which may end at infinity, or the value twice where there is none.
    pub fn bounds(&self) -> (f64, f64) {
        let without_end = if self.low.is_some() { f64::INFINITY } else { self.value };
        (self.low.unwrap_or(self.value), self.high.unwrap_or(without_end))
    }

    /// This figure less `other`. Cells with the same seed and trials saw the same traffic batch by batch,
    /// so their difference is known far better than either. Other figures are taken as independent.
    pub fn minus(&self, other: &Self) -> Difference {
        let (value, mine, theirs) = (self.value - other.value, &self.jackknife, &other.jackknife);
        let (below, above) = if mine.batches > 1 && mine.batches == theirs.batches {
            let moves = mine.moves().zip(theirs.moves()).map(|(mine, theirs)| mine - theirs);
            let margin = Jackknife::new(0.0, moves).margin().unwrap_or(f64::INFINITY);
            (margin + theirs.unseen(), margin + mine.unseen())
        } else if self.low.is_some() && other.low.is_some() {
            let ((my_low, my_high), (their_low, their_high)) = (self.bounds(), other.bounds());
            (
                (self.value - my_low).hypot(their_high - other.value),
                (my_high - self.value).hypot(other.value - their_low),
            )
        } else {
            (f64::INFINITY, f64::INFINITY)
        };
        let end = |end: f64| end.is_finite().then_some(end);
        Difference { value, low: end(value - below), high: end(value + above) }
    }
}

/// A stored figure equals the one that it was written from.
impl PartialEq for Figure {
    fn eq(&self, other: &Self) -> bool {
        (self.value, self.low, self.high) == (other.value, other.low, other.high)
    }
}

impl Difference {
    /// The interval, whose ends may be infinite.
    pub fn bounds(&self) -> (f64, f64) {
        (self.low.unwrap_or(f64::NEG_INFINITY), self.high.unwrap_or(f64::INFINITY))
    }

    /// Whether the interval leaves out zero.
    pub fn is_clear(&self) -> bool {
        self.bounds().0 > 0.0 || self.bounds().1 < 0.0
    }

    /// Whether the whole interval lies within `tolerance` of zero.
    pub fn is_within(&self, tolerance: f64) -> bool {
        self.bounds().0 >= -tolerance && self.bounds().1 <= tolerance
    }
}

impl Jackknife {
    /// From an estimate, and the same with each batch left out.
    pub(crate) fn new(value: f64, left_out: impl Iterator<Item = f64>) -> Self {
        let mut jackknife = Self::default();
        for (moved, estimate) in jackknife.moves.iter_mut().zip(left_out) {
            (*moved, jackknife.batches) = ((estimate - value) as f32, jackknife.batches + 1);
        }
        jackknife
    }

    pub(crate) fn with_unseen(self, amount: f64) -> Self {
        Self { unseen: (amount as f32).min(f32::MAX), ..self }
    }

    fn unseen(&self) -> f64 {
        if self.unseen < f32::MAX { self.unseen.into() } else { f64::INFINITY }
    }

    fn moves(&self) -> impl Iterator<Item = f64> {
        self.moves.iter().take(self.batches.into()).map(|&moved| f64::from(moved))
    }

    /// Half the width of the 95% interval, which one batch cannot give.
    pub(crate) fn margin(&self) -> Option<f64> {
        static T_QUANTILES: LazyLock<Vec<Option<f64>>> = LazyLock::new(|| {
            let law = |batches: u32| StudentsT::new(0.0, 1.0, f64::from(batches) - 1.0).ok();
            (0..=BATCHES).map(|batches| Some(law(batches)?.inverse_cdf(0.975))).collect()
        });
        let count = f64::from(self.batches);
        let variance = (count - 1.0) / count * scatter(&self.moves().collect::<Vec<_>>());
        T_QUANTILES.get(usize::from(self.batches))?.map(|t_quantile| t_quantile * variance.sqrt())
    }

    /// How far the estimate lies above that of a typical batch: the part that a few batches supply.
    pub(crate) fn above_typical(&self) -> f64 {
        let mut moves: Vec<f64> = self.moves().collect();
        moves.sort_by(f64::total_cmp);
        let lower_median = moves.get(moves.len().saturating_sub(1) / 2).copied().unwrap_or(0.0);
        (lower_median * (f64::from(self.batches) - 1.0)).max(0.0)
    }
}

/// The sum of squares about the mean.
pub(crate) fn scatter(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum()
}
