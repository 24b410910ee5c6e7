//! Simulated time.

use std::fmt::{self, Display};
use std::ops::{Add, AddAssign, Mul, Sub};

/// An instant or a span in whole microseconds, so that "exactly 60 s old" means just that.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    /// The start of a run, or no time at all.
    pub const ZERO: Self = Self(0);
    /// One second.
    pub const SECOND: Self = Self(1_000_000);
    /// One minute.
    pub const MINUTE: Self = Self(60 * Self::SECOND.0);
    /// One hour.
    pub const HOUR: Self = Self(60 * Self::MINUTE.0);
    /// One day.
    pub const DAY: Self = Self(24 * Self::HOUR.0);
    /// Later than any run, with room to add to it.
    pub const NEVER: Self = Self(1 << 60);
    /// Earlier than any run, with room to take from it.
    pub const ALWAYS: Self = Self(-Self::NEVER.0);

    /// The nearest time to a count of seconds that is not negative. Infinity is [`Time::NEVER`].
    #[inline]
    pub fn from_secs(seconds: f64) -> Self {
        Self((seconds * 1e6 + 0.5) as i64).min(Self::NEVER)
    }

    /// A drawn span, to the nearest microsecond and at most 142 years, so that sums cannot overflow.
    #[inline]
    pub(crate) fn span(seconds: f64) -> Self {
        Self(nearest_whole(seconds * 1e6, (1_u64 << 52) as f64) as i64)
    }

    /// In seconds.
    #[inline]
    pub fn secs(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// In minutes.
    pub fn minutes(self) -> f64 {
        self.secs() / 60.0
    }
}

/// Rounds a number that is not negative, up to a `limit` of at most 2^52. From there a float's bits
/// count whole numbers, which is three times as quick as a cast.
#[inline]
pub(super) fn nearest_whole(number: f64, limit: f64) -> u64 {
    const WHOLE: f64 = (1_u64 << 52) as f64;
    (if number < limit { number } else { limit } + WHOLE).to_bits() - WHOLE.to_bits()
}

impl Add for Time {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl AddAssign for Time {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Time {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Mul<i64> for Time {
    type Output = Self;
    fn mul(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor)).min(Self::NEVER)
    }
}

/// In the largest unit that keeps it exact, as a scenario would spell it: `6h`, `90m`, `1.2s`.
impl Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(Self::DAY, 2, "d"), (Self::HOUR, 1, "h"), (Self::MINUTE, 1, "m")];
        match units.iter().find(|(unit, least, _)| self.0 % unit.0 == 0 && self.0 / unit.0 >= *least) {
            _ if *self >= Self::NEVER => f.write_str("none"),
            Some((unit, _, name)) => write!(f, "{}{name}", self.0 / unit.0),
            None => write!(f, "{}s", self.secs()),
        }
    }
}
