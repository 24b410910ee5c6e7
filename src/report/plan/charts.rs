//! The cost-against-tail frontier, and the choice under other assumptions.

use super::findings::{band, saving_usd};
use super::words::{assumption, choice, gauge_name, gauge_unit, supposition, usd};
use crate::plan::{Gauge, Outlook, Plan, Variation};
use crate::report::chart::{
    Axis, Bar, Bars, Chart, Colour, Key, Lines, Mark, Panel, Plot, Point, Row, Series, Spacing, Stroke, exact,
};
use crate::report::format::{self, Unit, count};
use crate::result::Figure;

/// How many of the other choices are named.
const LABELLED: usize = 4;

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
    let (edge, rest): (Vec<&Outlook>, Vec<&Outlook>) = tried.iter().partition(|outlook| {
        let is_faster = outlook.tail_s < fastest;
        fastest = fastest.min(outlook.tail_s);
        is_faster
    });
    // Names go to choices that are spread along the costs, so that they do not pile up.
    let step = tried.last().zip(tried.first()).map_or(0.0, |(a, b)| a.usd_per_month - b.usd_per_month)
        / LABELLED as f64;
    let mut named = vec![chosen.usd_per_month.value, plan.today.usd_per_month.value];
    let mut point = |outlook: &Outlook| {
        let has_room = named.iter().all(|taken| (taken - outlook.usd_per_month).abs() > step * 0.6)
            && plan.today.workloads.is_empty();
        named.extend(has_room.then_some(outlook.usd_per_month));
        let label = if has_room { choice(&outlook.settings).replace('`', "") } else { String::new() };
        Point { x: exact(outlook.usd_per_month), y: exact(outlook.tail_s), label }
    };
    let [edge, rest] = [edge, rest].map(|outlooks| outlooks.into_iter().map(&mut point).collect::<Vec<_>>());

    let banded = |value: f64, of: fn(&Variation) -> f64| {
        let (low, high) = band(plan, value, of);
        Figure { value, low: Some(low), high: Some(high) }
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
    let is_kept = chosen.settings == plan.today.settings;
    let figures = |variation: &Variation| {
        let Outlook { usd_per_month, tail_s, hit_ratio, throttled_share, .. } = variation.outlook;
        let usd = if is_kept { usd_per_month } else { variation.saving_usd_per_month };
        [usd, tail_s, if third == Gauge::Throttled { throttled_share } else { hit_ratio }]
    };
    let money = if is_kept { chosen.usd_per_month.value } else { saving_usd(plan) };
    let (assumed, units) =
        ([money, tail.of(chosen).value, third.of(chosen).value], [Unit::Usd, Unit::Seconds, Unit::Share]);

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
            let served = variations.iter().filter(|variation| !variation.outlook.saturated);
            let values = served.map(|variation| figures(variation)[column]);
            let (low, high) = values.fold((assumed[column], assumed[column]), |(low, high), value| {
                (low.min(value), high.max(value))
            });
            let text = match units[column] {
                Unit::Seconds if variations.iter().any(|variation| variation.outlook.saturated) => {
                    "overloaded".to_owned()
                }
                Unit::Usd if usd(plan, low) == usd(plan, high) => usd(plan, low),
                Unit::Usd => format!("{} to {}", usd(plan, low), usd(plan, high)),
                unit => unit.range(low, high),
            };
            // A band with no width would not show.
            let dots = [low, high].map(|end| (Key::new("", key.colour), exact(end))).into();
            Bar { spans: vec![(key.clone(), low, high)], dots, text, interval: None }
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
    let columns = vec![
        (
            Axis::new(if is_kept { "cost a month" } else { "saving a month" }, Unit::Usd, Spacing::Fitted),
            Vec::from_iter((!is_kept).then(|| Mark::new(0.0, "none"))),
        ),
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
