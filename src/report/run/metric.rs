//! The figures that cells are compared by, and when two of them really differ.

use super::sweep::{Spot, Sweep};
use crate::report::chart::{Axis, Spacing, exact};
use crate::report::format::Unit;
use crate::result::{Causes, Figure};

#[derive(Clone, Copy)]
pub(super) struct Metric {
    /// As a heading.
    pub title: &'static str,
    /// In a sentence.
    pub noun: &'static str,
    pub unit: Unit,
    /// The least difference worth a word: of a share in points, of the rest as a ratio.
    least: f64,
    read: fn(&Spot) -> Option<Figure>,
}

const fn metric(
    title: &'static str,
    noun: &'static str,
    unit: Unit,
    least: f64,
    read: fn(&Spot) -> Option<Figure>,
) -> Metric {
    Metric { title, noun, unit, least, read }
}

pub(super) const HIT: Metric = metric("Hit ratio", "the hit ratio", Unit::Share, 0.005, |spot| {
    (spot.requests > 0).then_some(spot.hit_ratio)
});
pub(super) const CEILING: Metric = metric("Ceiling", "the ceiling", Unit::Share, 0.005, |spot| {
    (spot.requests > 0).then_some(spot.hit_ceiling)
});
pub(super) const P50: Metric = metric("TTFT p50", "TTFT p50", Unit::Seconds, 0.05, |spot| {
    spot.is_timed().then_some(spot.ttft_s.p50.figure)
});
pub(super) const P95: Metric = metric("TTFT p95", "TTFT p95", Unit::Seconds, 0.05, |spot| {
    spot.is_timed().then_some(spot.ttft_s.p95.figure)
});
pub(super) const P99: Metric = metric("TTFT p99", "TTFT p99", Unit::Seconds, 0.05, |spot| {
    spot.is_timed().then_some(spot.ttft_s.p99.figure)
});
pub(super) const MONTHLY: Metric = metric("Cost a month", "the monthly bill", Unit::Usd, 0.01, |spot| {
    (spot.requests > 0 || spot.cell.usd_per_month.value > 0.0).then_some(spot.cell.usd_per_month)
});
pub(super) const PER_1K: Metric =
    metric("Cost of 1,000 requests", "the cost of 1,000 requests", Unit::Usd, 0.01, |spot| {
        (spot.requests > 0).then_some(spot.usd_per_1k_requests)
    });
pub(super) const THROTTLED: Metric =
    metric("Throttled", "the throttled share", Unit::Share, 0.002, |spot| Some(spot.throttled_share));
pub(super) const PEAK_PTU: Metric =
    metric("PTUs for the peak", "the PTUs for the peak", Unit::Number, 0.1, |spot| {
        spot.cell.ptu_to_buy.filter(|_| spot.cell.setup.ptu.is_some()).map(|ptu| exact(ptu.peak as f64))
    });
pub(super) const WORST_HIT: Metric =
    metric("Worst tenant's hit ratio", "the worst tenant's hit ratio", Unit::Share, 0.01, |spot| {
        spot.cell.worst_tenant.as_ref().map(|tenant| tenant.hit_ratio)
    });
pub(super) const SLOWEST_P95: Metric =
    metric("Slowest tenant's p95", "the slowest tenant's p95", Unit::Seconds, 0.1, |spot| {
        spot.cell.slowest_tenant.as_ref().filter(|_| spot.is_timed()).map(|tenant| tenant.ttft_p95_s)
    });

impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        self.title == other.title
    }
}

impl Metric {
    /// A month's bill compares cells fairly only where they carry the same traffic.
    pub(super) fn cost(sweep: &Sweep) -> Self {
        let rates = || sweep.served().map(|spot| spot.rpm.value);
        if rates().fold(0.0, f64::max) > 1.15 * rates().fold(f64::INFINITY, f64::min) {
            PER_1K
        } else {
            MONTHLY
        }
    }

    pub(super) fn of(&self, spot: &Spot) -> Option<Figure> {
        (self.read)(spot)
    }

    /// NaN where the cell has no such figure.
    pub(super) fn figure(&self, spot: &Spot) -> Figure {
        self.of(spot).unwrap_or(exact(f64::NAN))
    }

    pub(super) fn text(&self, spot: &Spot) -> String {
        self.of(spot).map_or(spot.absence().into(), |figure| self.unit.format(figure.value))
    }

    /// Whether any cell has more than a trace of it.
    pub(super) fn shows_in(&self, sweep: &Sweep) -> bool {
        sweep.spots.iter().any(|spot| self.of(spot).is_some_and(|figure| figure.value >= 0.0005))
    }

    /// How far apart two cells are, in points of a share or as the logarithm of a ratio. Zero where
    /// their intervals overlap or the difference is too small to matter.
    pub(super) fn gap(&self, a: &Spot, b: &Spot) -> f64 {
        // Cells share their random traffic, whose volume blurs a month's bill but not a request's.
        let is_clear_by_request = *self == MONTHLY && PER_1K.differs(a, b);
        let (Some(a), Some(b)) = (self.of(a), self.of(b)) else { return 0.0 };
        let gap = match self.unit {
            Unit::Share => (a.value - b.value).abs(),
            _ => (a.value.max(1e-9) / b.value.max(1e-9)).ln().abs(),
        };
        let overlap = a.bounds().0 <= b.bounds().1 && b.bounds().0 <= a.bounds().1;
        if overlap && !is_clear_by_request || gap < self.least { 0.0 } else { gap }
    }

    pub(super) fn differs(&self, a: &Spot, b: &Spot) -> bool {
        self.gap(a, b) > 0.0
    }

    /// The spots with the least and the most of it.
    pub(super) fn extremes<'a>(
        &self,
        spots: impl IntoIterator<Item = &'a Spot<'a>>,
    ) -> Option<[&'a Spot<'a>; 2]> {
        let spots: Vec<&Spot> = spots.into_iter().filter(|spot| self.of(spot).is_some()).collect();
        let end = |sign: f64| super::highest(&spots, |spot| sign * self.figure(spot).value).copied();
        Some([end(-1.0)?, end(1.0)?])
    }

    pub(super) fn varies_in(&self, sweep: &Sweep) -> bool {
        self.extremes(&sweep.spots).is_some_and(|[least, most]| self.differs(least, most))
    }

    /// Whether it varies by enough to see on a chart.
    pub(super) fn moves_in(&self, sweep: &Sweep) -> bool {
        self.extremes(&sweep.spots).is_some_and(|[least, most]| self.gap(least, most) >= 3.0 * self.least)
    }

    pub(super) fn axis(&self) -> Axis {
        let spacing = if self.unit == Unit::Seconds { Spacing::Wide } else { Spacing::FromZero };
        Axis::new(self.title, self.unit, spacing)
    }
}

/// Each cause's name for a legend, and what it says of the tokens.
pub(super) const CAUSES: Causes<(&str, &str)> = Causes {
    new: ("new", "were new: no earlier request had sent them"),
    unaligned: (
        "unaligned",
        "matched, but were lost to the minimum length, the step or a missing breakpoint",
    ),
    elsewhere: ("elsewhere", "were cached elsewhere: on another machine or under another key"),
    expired: ("expired", "had expired"),
    evicted: ("evicted", "had been evicted from a full cache"),
    not_ready: ("not ready", "were still being written by an earlier request"),
};
