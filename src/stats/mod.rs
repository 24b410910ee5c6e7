//! From requests to figures.
//!
//! A trial is recorded into a [`Tally`], whose size does not depend on the number of requests.
//! Trials are added up in a fixed number of batches, and the spread between batches gives every
//! figure its interval.

mod bill;
mod demand;
mod histogram;
mod interval;
pub(crate) mod observed;
mod overload;
mod rare;
mod recorder;
mod reuse;
mod summary;
mod tally;

pub use histogram::Histogram;
pub use observed::{Percentiles, Period};
pub(crate) use recorder::Recorder;
pub use reuse::observed_reuse;
pub(crate) use reuse::{ReuseTally, Turn};
pub(crate) use summary::summarise;
pub use tally::Tally;

pub use crate::result::BATCHES;
pub(crate) use crate::result::scatter;

/// Adds the counts of other trials to these.
pub(crate) trait Merge {
    fn merge(&mut self, other: &Self);
}

macro_rules! merge_by_sum {
    ($($number:ty),+) => {
        $(impl Merge for $number {
            #[inline]
            fn merge(&mut self, other: &Self) {
                *self += other;
            }
        })+
    };
}

merge_by_sum!(u32, u64, f64);

macro_rules! merge_by_field {
    ($($name:ty { $($field:ident),+ })+) => {
        $(impl Merge for $name {
            #[inline]
            fn merge(&mut self, other: &Self) {
                let Self { $($field),+ } = other;
                $(self.$field.merge($field);)+
            }
        })+
    };
}

use merge_by_field;

impl<T: Merge + Default> Merge for Vec<T> {
    fn merge(&mut self, other: &Self) {
        self.resize_with(self.len().max(other.len()), T::default);
        self.iter_mut().zip(other).for_each(|(mine, theirs)| mine.merge(theirs));
    }
}

impl<T: Merge, const N: usize> Merge for [T; N] {
    fn merge(&mut self, other: &Self) {
        self.iter_mut().zip(other).for_each(|(mine, theirs)| mine.merge(theirs));
    }
}

/// The sum of some counts.
fn merged<'a, T: Merge + Default + 'a>(parts: impl IntoIterator<Item = &'a T>) -> T {
    let mut sum = T::default();
    parts.into_iter().for_each(|part| sum.merge(part));
    sum
}

/// A quotient that is zero where there was nothing to count.
fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
