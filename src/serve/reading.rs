//! A cell's figures in words, as the reports write them.

use std::collections::BTreeMap;

use crate::report::format::Unit;
use crate::result::{Cell, Figure};

/// Texts by name, for the page and for a lesson's `{before.NAME}` and `{after.NAME}`.
pub(super) type Reading = BTreeMap<String, String>;

pub(super) fn of(cell: &Cell) -> Reading {
    let (figures, ttft) = (&cell.figures, &cell.figures.ttft_s);
    let mut reading = Reading::new();
    let mut add = |name: &str, unit: Unit, text: String| {
        let text = match unit {
            _ if figures.requests == 0 => "no requests".into(),
            Unit::Seconds if cell.saturated => "overloaded".into(),
            _ => text,
        };
        reading.insert(name.to_owned(), text);
    };
    let estimates: [(&str, Unit, Figure); 6] = [
        ("hit", Unit::Share, figures.hit_ratio),
        ("ceiling", Unit::Share, figures.hit_ceiling),
        ("overflow", Unit::Share, figures.overflow_share),
        ("p50", Unit::Seconds, ttft.p50.figure),
        ("p95", Unit::Seconds, ttft.p95.figure),
        ("cost", Unit::Usd, figures.usd_per_1k_requests),
    ];
    for (name, unit, figure) in estimates {
        add(name, unit, unit.format(figure.value));
        add(&format!("{name}_interval"), unit, unit.interval(figure));
    }
    add("misses", Unit::Share, Unit::Share.format(1.0 - figures.request_hit_ratio.value));
    add("throttled", Unit::Share, Unit::Share.format(figures.throttled_share.value));
    add("wait", Unit::Seconds, Unit::Seconds.format(figures.wait_s.p95.figure.value));
    add("single_runs", Unit::Seconds, Unit::Seconds.range(ttft.p95.trial_low, ttft.p95.trial_high));
    reading
}
