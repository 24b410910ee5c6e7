//! The figures that cells are compared by.

use super::sweep::{Setting, Sweep, highest};
use crate::compare::Contrast;
use crate::report::chart::{Axis, Spacing, exact};
use crate::report::format::Unit;
use crate::result::Figure;

#[derive(Clone, Copy)]
pub(super) struct Metric {
    /// Its path in a cell's JSON.
    pub path: &'static str,
    /// As a heading.
    pub title: &'static str,
    /// In a sentence.
    pub noun: &'static str,
    pub unit: Unit,
    /// The least difference that matters: in points for a share, and as a ratio for the rest.
    tolerance: f64,
    read: fn(&Setting) -> Option<Figure>,
}

pub(super) const HIT: Metric = Metric {
    path: "hit_ratio",
    title: "Hit ratio",
    noun: "the hit ratio",
    unit: Unit::Share,
    tolerance: 0.005,
    read: |setting| (setting.requests > 0).then_some(setting.hit_ratio),
};
pub(super) const CEILING: Metric = Metric {
    path: "hit_ceiling",
    title: "Perfect cache",
    noun: "a perfect cache's hit ratio",
    read: |setting| (setting.requests > 0).then_some(setting.hit_ceiling),
    ..HIT
};
pub(super) const REQUEST_HITS: Metric = Metric {
    path: "request_hit_ratio",
    title: "Requests with a hit",
    noun: "the share of requests with a hit",
    read: |setting| (setting.requests > 0).then_some(setting.request_hit_ratio),
    ..HIT
};
pub(super) const WORST_HIT: Metric = Metric {
    path: "worst_tenant.hit_ratio",
    title: "Worst tenant's hit ratio",
    noun: "the worst tenant's hit ratio",
    tolerance: 0.02,
    read: |setting| setting.cell.worst_tenant.as_ref().map(|tenant| tenant.hit_ratio),
    ..HIT
};
pub(super) const THROTTLED: Metric = Metric {
    path: "throttled_share",
    title: "Requests refused with a 429",
    noun: "the share of requests that get a 429",
    tolerance: 0.002,
    read: |setting| Some(setting.throttled_share),
    ..HIT
};
pub(super) const P95: Metric = Metric {
    path: "ttft_s.p95",
    title: "Time to first token, p95",
    noun: "TTFT p95",
    unit: Unit::Seconds,
    tolerance: 0.05,
    read: |setting| setting.is_timed().then_some(setting.ttft_s.p95.figure),
};
pub(super) const P50: Metric = Metric {
    path: "ttft_s.p50",
    title: "Time to first token, p50",
    noun: "TTFT p50",
    read: |setting| setting.is_timed().then_some(setting.ttft_s.p50.figure),
    ..P95
};
pub(super) const P99: Metric = Metric {
    path: "ttft_s.p99",
    title: "Time to first token, p99",
    noun: "TTFT p99",
    read: |setting| setting.is_timed().then_some(setting.ttft_s.p99.figure),
    ..P95
};
pub(super) const WAIT: Metric = Metric {
    path: "wait_s.p95",
    title: "Wait in a queue, p95",
    noun: "the p95 wait in a machine's queue",
    read: |setting| setting.is_timed().then_some(setting.wait_s.p95.figure),
    ..P95
};
pub(super) const SLOWEST_P95: Metric = Metric {
    path: "slowest_tenant.ttft_p95_s",
    title: "Slowest tenant's p95",
    noun: "the slowest tenant's TTFT p95",
    tolerance: 0.1,
    read: |setting| {
        setting.cell.slowest_tenant.as_ref().filter(|_| setting.is_timed()).map(|tenant| tenant.ttft_p95_s)
    },
    ..P95
};
pub(super) const MONTHLY: Metric = Metric {
    path: "usd_per_month",
    title: "Cost a month",
    noun: "the monthly bill",
    unit: Unit::Usd,
    tolerance: 0.01,
    read: |setting| {
        (setting.requests > 0 || setting.cell.usd_per_month.value > 0.0).then_some(setting.cell.usd_per_month)
    },
};
pub(super) const PER_1K: Metric = Metric {
    path: "usd_per_1k_requests",
    title: "Cost of 1,000 requests",
    noun: "the cost of 1,000 requests",
    read: |setting| (setting.requests > 0).then_some(setting.usd_per_1k_requests),
    ..MONTHLY
};

/// A smaller share than this is written as `<0.1%`, and is not worth a column or a line.
pub(super) const TRACE: f64 = 0.0005;

impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Metric {
    /// A month's bill compares cells fairly only where they are sent the same traffic. Between models
    /// the bill is the whole answer, so less of a gap is let pass.
    pub(super) fn cost<'a>(settings: impl IntoIterator<Item = &'a Setting<'a>>) -> Self {
        let served: Vec<&Setting> = settings.into_iter().filter(|setting| setting.requests > 0).collect();
        let has_models = served.iter().any(|setting| setting.cell.setup.model != served[0].cell.setup.model);
        let sent = served.iter().map(|setting| setting.rpm.value / (1.0 - setting.failed_share.value));
        let (least, most) =
            sent.fold((f64::INFINITY, 0.0), |(least, most), rpm| (rpm.min(least), rpm.max(most)));
        let allowed = if has_models { 1.02 } else { 1.15 };
        if most > allowed * least { PER_1K } else { MONTHLY }
    }

    pub(super) fn of(&self, setting: &Setting) -> Option<Figure> {
        (self.read)(setting)
    }

    /// NaN where the cell has no such figure.
    pub(super) fn figure(&self, setting: &Setting) -> Figure {
        self.of(setting).unwrap_or(exact(f64::NAN))
    }

    pub(super) fn text(&self, setting: &Setting) -> String {
        self.of(setting).map_or(setting.absence().into(), |figure| self.unit.format(figure.value))
    }

    /// Whether any cell has more than a trace of it.
    pub(super) fn shows_in(&self, sweep: &Sweep) -> bool {
        sweep.settings.iter().any(|setting| self.of(setting).is_some_and(|figure| figure.value >= TRACE))
    }

    /// What the paired interval says of the step between two cells, if both have the figure.
    pub(super) fn change(&self, from: &Setting, to: &Setting) -> Option<Contrast> {
        let (mut before, mut after) = (self.of(from)?, self.of(to)?);
        if before.low.is_none() || after.low.is_none() {
            return Some(Contrast::Unclear);
        }
        if self.unit == Unit::Share {
            // The tolerance is a share of the first figure, so moving that to one makes it points.
            let shift = 1.0 - before.value;
            for figure in [&mut before, &mut after] {
                figure.value += shift;
                [&mut figure.low, &mut figure.high].into_iter().flatten().for_each(|end| *end += shift);
            }
        }
        Some(Contrast::between(&after, &before, self.tolerance))
    }

    pub(super) fn differs(&self, a: &Setting, b: &Setting) -> bool {
        matches!(self.change(a, b), Some(Contrast::Higher | Contrast::Lower))
    }

    /// How far apart two estimates are, in points of a share or as the logarithm of a ratio. It is
    /// zero where that is too little to matter, and says nothing of how sure the gap is.
    pub(super) fn gap(&self, a: &Setting, b: &Setting) -> f64 {
        let (Some(a), Some(b)) = (self.of(a), self.of(b)) else { return 0.0 };
        let gap = match self.unit {
            Unit::Share => (a.value - b.value).abs(),
            _ => (a.value.max(1e-9) / b.value.max(1e-9)).ln().abs(),
        };
        if gap < self.tolerance { 0.0 } else { gap }
    }

    /// The settings with the least and the most of it.
    pub(super) fn extremes<'a>(
        &self,
        settings: impl IntoIterator<Item = &'a Setting<'a>>,
    ) -> Option<[&'a Setting<'a>; 2]> {
        let settings: Vec<&Setting> =
            settings.into_iter().filter(|setting| self.of(setting).is_some()).collect();
        let end = |sign: f64| highest(&settings, |setting| sign * self.figure(setting).value).copied();
        Some([end(-1.0)?, end(1.0)?])
    }

    /// Whether it varies by enough to see on a chart.
    pub(super) fn moves_in(&self, sweep: &Sweep) -> bool {
        self.extremes(&sweep.settings)
            .is_some_and(|[least, most]| self.gap(least, most) >= 3.0 * self.tolerance)
    }

    pub(super) fn axis(&self) -> Axis {
        let spacing = if self.unit == Unit::Seconds { Spacing::Wide } else { Spacing::FromZero };
        Axis::new(self.title, self.unit, spacing)
    }
}
