//! Percentiles in constant memory.

use serde::{Deserialize, Serialize};

use super::{Merge, ratio};

/// A bin is a float's exponent and its top seven bits, so it is at most 0.8% wide.
const SHIFT: u32 = 52 - 7;

/// A distribution of values that are not negative.
///
/// Percentiles are interpolated within a bin. The jackknife needs that: it measures how far a
/// percentile moves when a batch is left out, which is usually less than a bin.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    zeros: u64,
    first_bin: usize,
    bins: Vec<u64>,
    sum: f64,
    /// The bits of the largest value, and those of the smallest above zero inverted: both only grow.
    largest: u64,
    smallest_inverted: u64,
}

impl Histogram {
    /// Adds a value.
    #[inline]
    pub fn record(&mut self, value: f64) {
        if value <= 0.0 {
            self.zeros += 1;
            return;
        }
        let bits = value.to_bits();
        let bin = (bits >> SHIFT) as usize;
        match self.bins.get_mut(bin.wrapping_sub(self.first_bin)) {
            Some(count) => *count += 1,
            None => self.cover(bin, bin + 1)[0] += 1,
        }
        self.sum += value;
        if bits > self.largest {
            self.largest = bits;
        }
        if !bits > self.smallest_inverted {
            self.smallest_inverted = !bits;
        }
    }

    /// The counts of the bins from `first` up to `end`, which are added if need be.
    #[cold]
    fn cover(&mut self, first: usize, end: usize) -> &mut [u64] {
        if self.bins.is_empty() {
            self.first_bin = first;
        }
        if first < self.first_bin {
            self.bins.splice(..0, std::iter::repeat_n(0, self.first_bin - first));
            self.first_bin = first;
        }
        self.bins.resize(self.bins.len().max(end - self.first_bin), 0);
        &mut self.bins[first - self.first_bin..end - self.first_bin]
    }

    /// How many values it holds.
    pub fn count(&self) -> u64 {
        self.zeros + self.bins.iter().sum::<u64>()
    }

    /// Their sum.
    pub fn sum(&self) -> f64 {
        self.sum
    }

    /// Their mean; zero when there are none.
    pub fn mean(&self) -> f64 {
        ratio(self.sum, self.count() as f64)
    }

    /// The share of them that exceed `value`; zero when there are none.
    pub fn share_above(&self, value: f64) -> f64 {
        let (smallest, largest) = (f64::from_bits(!self.smallest_inverted), f64::from_bits(self.largest));
        let bin = (value.max(smallest).to_bits() >> SHIFT) as usize;
        let from_bin = self.bins.get(bin.saturating_sub(self.first_bin)..).unwrap_or_default();
        let Some((&count, higher)) = from_bin.split_first() else { return 0.0 };
        let low = f64::from_bits((bin as u64) << SHIFT).max(smallest);
        let high = f64::from_bits((bin as u64 + 1) << SHIFT).min(largest);
        let part = if value < low { 1.0 } else { ratio((high - value).max(0.0), high - low) };
        ratio(part * count as f64 + higher.iter().sum::<u64>() as f64, self.count() as f64)
    }

    /// The value that `share` of them do not exceed, within 0.8%; zero when there are none.
    pub fn quantile(&self, share: f64) -> f64 {
        let mut rank = share * self.count() as f64 - self.zeros as f64;
        if rank <= 0.0 {
            return 0.0;
        }
        let (smallest, largest) = (f64::from_bits(!self.smallest_inverted), f64::from_bits(self.largest));
        for (bin, &count) in (self.first_bin as u64..).zip(&self.bins) {
            if rank <= count as f64 {
                let low = f64::from_bits(bin << SHIFT).max(smallest);
                let high = f64::from_bits((bin + 1) << SHIFT).min(largest);
                return low + (high - low) * rank / count as f64;
            }
            rank -= count as f64;
        }
        largest
    }
}

impl Merge for Histogram {
    fn merge(&mut self, other: &Self) {
        if !other.bins.is_empty() {
            let bins = self.cover(other.first_bin, other.first_bin + other.bins.len());
            bins.iter_mut().zip(&other.bins).for_each(|(mine, theirs)| *mine += theirs);
        }
        self.zeros += other.zeros;
        self.sum += other.sum;
        self.largest = self.largest.max(other.largest);
        self.smallest_inverted = self.smallest_inverted.max(other.smallest_inverted);
    }
}
