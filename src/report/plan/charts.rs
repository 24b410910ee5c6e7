//! The cost-against-tail frontier, and the choice under other assumptions.

use super::findings::{band, saving_usd};
use super::words::{assumption, choice, gauge_name, gauge_unit, supposition};
use crate::plan::{Gauge, Outlook, Plan, Variation};
use crate::report::chart::{
    Axis, Bar, Bars, Chart, Colour, Key, Lines, Mark, Panel, Plot, Point, Row, Series, Spacing, Stroke, exact,
};
use crate::report::format::{self, Unit, count};
use crate::result::Figure;

fn target_marks(plan: &Plan, gauge: Gauge) -> Vec<Mark> {
    let limits = plan.targets.limits().into_iter().filter(|limit| limit.0 == gauge);
    limits.map(|(_, limit)| Mark::new(limit, "target")).collect()
}

fn fleet(plan: &Plan) -> String {
    let setup = &plan.today.setup;
    format!(
        "Assumes the `{}` fleet: {} of {}.",
        setup.fleet,
        count(setup.machines.into(), "machine"),
        count(setup.slots.into(), "slot")
    )
}

pub(super) fn frontier(plan: &Plan) -> Chart {
    let (chosen, tail) = (plan.chosen(), plan.targets.tail());
    let mut tried: Vec<&Outlook> = plan.frontier.iter().filter(|outlook| !outlook.saturated).collect();
    tried.sort_by(|a, b| a.usd_per_month.total_cmp(&b.usd_per_month).then(a.tail_s.total_cmp(&b.tail_s)));
    let mut fastest = f64::INFINITY;
    let mut group_of = |outlook: &Outlook| match outlook.missed.iter().any(|gauge| *gauge != tail) {
        true => 2,
        false if outlook.tail_s < fastest => {
            fastest = outlook.tail_s;
            0
        }
        false => 1,
    };
    // Names go to choices that stand apart, so that they do not pile up.
    let bill = chosen.usd_per_month.value;
    let span = tried.iter().map(|outlook| (outlook.usd_per_month - bill).abs()).fold(0.1 * bill, f64::max);
    let mut named =
        [chosen, &plan.today].map(|cell| (cell.usd_per_month.value, tail.of(cell).value)).to_vec();
    let mut groups = [vec![], vec![], vec![]];
    for outlook @ &Outlook { usd_per_month: x, tail_s: y, .. } in tried {
        let is_apart =
            |(usd, tail_s): &(f64, f64)| (usd - x).abs() > 0.2 * span || (tail_s / y).ln().abs() > 0.3;
        let has_room = named.iter().all(is_apart) && chosen.workloads.is_empty();
        named.extend(has_room.then_some((x, y)));
        let label = if has_room { choice(&outlook.settings).replace('`', "") } else { String::new() };
        groups[group_of(outlook)].push(Point { x: exact(x), y: exact(y), label });
    }
    let [edge, rest, missing] = groups;

    let banded = |value: f64, of: fn(&Variation) -> f64| {
        let (low, high) = band(&plan.sensitivity, value, of);
        Figure::new(value, Some(low), Some(high))
    };
    let role = if plan.recommendation.is_some() { "recommended" } else { "nearest" };
    let today = Point {
        x: exact(plan.today.usd_per_month.value),
        y: exact(tail.of(&plan.today).value),
        label: "today".into(),
    };
    let pick = Point {
        x: banded(chosen.usd_per_month.value, |variation| variation.outlook.usd_per_month),
        y: banded(tail.of(chosen).value, |variation| variation.outlook.tail_s),
        label: role.into(),
    };
    let series = |name: &str, colour, stroke, points| Series {
        name: name.into(),
        colour,
        stroke,
        points,
        ..Series::default()
    };
    let mut series = vec![
        series("misses another target", Colour::PINK, Stroke::None, missing),
        series("other choices", Colour::GREY, Stroke::None, rest),
        series("frontier: nothing is both cheaper and faster", Colour::BLUE, Stroke::Solid, edge),
        series("today", Colour::RED, Stroke::None, Vec::from_iter((!plan.today.saturated).then_some(today))),
        series(role, Colour::GREEN, Stroke::None, Vec::from_iter((!chosen.saturated).then_some(pick))),
    ];
    series.retain(|series| !series.points.is_empty());
    Chart {
        name: "frontier".into(),
        title: "Cost against the tail".into(),
        subtitle: format!(
            "A point for each choice that is not overloaded. Whiskers: the {role} one over all assumptions."
        ),
        footnote: fleet(plan),
        plot: Plot::Lines(Lines {
            x: Axis::new("cost a month", Unit::Usd, Spacing::Fitted),
            marks: Vec::new(),
            panels: vec![Panel {
                y: Axis::new(gauge_name(tail), Unit::Seconds, Spacing::Wide),
                marks: target_marks(plan, tail),
                series,
            }],
        }),
    }
}

pub(super) fn sensitivity(plan: &Plan) -> Chart {
    let (chosen, tail) = (plan.chosen(), plan.targets.tail());
    let third = if plan.targets.throttled.is_some() { Gauge::Throttled } else { Gauge::HitRatio };
    // With nothing to change there is no saving, so the bill itself is followed.
    let (is_kept, bill) = (chosen.settings == plan.today.settings, plan.today.usd_per_month.value);
    let of_bill = |usd: f64| (usd / bill.max(f64::MIN_POSITIVE) * 1e3).round() / 1e3 + 0.0;
    let figures = |variation: &Variation| {
        let Outlook { usd_per_month, tail_s, hit_ratio, throttled_share, .. } = variation.outlook;
        let usd = if is_kept { usd_per_month - bill } else { variation.saving_usd_per_month };
        [of_bill(usd), tail_s, if third == Gauge::Throttled { throttled_share } else { hit_ratio }]
    };
    let assumed = [of_bill(saving_usd(plan)), tail.of(chosen).value, third.of(chosen).value];
    let units = [Unit::Share, Unit::Seconds, Unit::Share];

    let row = |label: String, variations: &[Variation]| {
        let key = match variations {
            _ if variations.iter().any(|variation| !variation.outlook.holds()) => {
                Key::new("misses a target", Colour::RED)
            }
            _ if variations.iter().any(|variation| variation.better.is_some()) => {
                Key::new("another choice is cheaper", Colour::ORANGE)
            }
            _ => Key::new("holds", Colour::SKY),
        };
        let bar = |column: usize| {
            let (low, high) = band(variations, assumed[column], |variation| figures(variation)[column]);
            let text = match units[column] {
                Unit::Seconds if variations.iter().any(|variation| variation.outlook.saturated) => {
                    "overloaded".to_owned()
                }
                unit if low < 0.0 => unit.range(low, high).replace('–', " to "),
                unit => unit.range(low, high),
            };
            // A band too thin to see is a dot.
            let (least, most) =
                band(&plan.sensitivity, assumed[column], |variation| figures(variation)[column]);
            match high - low > (0.05 * (most - least)).max(0.002) {
                true => Bar { spans: vec![(key.clone(), low, high)], text, ..Bar::default() },
                false => Bar { dots: vec![(key.clone(), exact(assumed[column]))], text, ..Bar::default() },
            }
        };
        Row { label, bars: (0..3).map(bar).collect(), ..Row::default() }
    };
    let groups = plan.sensitivity.chunk_by(|a, b| a.is_range_end && b.is_range_end && a.name == b.name);
    let rows = groups.map(|group| {
        let ends: Vec<String> = group.iter().map(|variation| brief(&variation.value)).collect();
        match group[0].is_range_end {
            true => row(
                format!("{} {}", assumption(&group[0]), ends.join(" to ").replace(" to p95", " to")),
                group,
            ),
            false => row(supposition(&group[0]).replace('`', ""), group),
        }
    });
    let money = if is_kept { "change in the bill" } else { "saving on today's bill" };
    let columns = vec![
        (Axis::new(money, Unit::Share, Spacing::FromZero), Vec::new()),
        (Axis::new(gauge_name(tail), Unit::Seconds, Spacing::Wide), target_marks(plan, tail)),
        (Axis::new(gauge_name(third), gauge_unit(third), Spacing::Fitted), target_marks(plan, third)),
    ];
    Chart {
        name: "sensitivity".into(),
        title: "If the assumptions are wrong".into(),
        subtitle: "One assumption at a time: each band runs over the assumed value and those named.".into(),
        footnote: fleet(plan),
        plot: Plot::Bars(Bars { columns, rows: rows.collect() }),
    }
}

/// `8M`, or of a distribution only its `p95`.
fn brief(value: &serde_json::Value) -> String {
    match (value.as_f64(), value.get("p95")) {
        (Some(number), _) if number >= 1e5 => format!("{}M", Unit::Number.format(number / 1e6)),
        (Some(number), _) => Unit::Number.format(number),
        (_, Some(p95)) => format!("p95 {}", format::value(p95)),
        _ => format::value(value),
    }
}
