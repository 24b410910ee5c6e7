//! The charts of a plan, the one that makes the decision first.

use super::words::{brief_setting, gauge_name, keeps_today, model, rate, today_label};
use super::{assumptions, purchase, shape};
use crate::plan::{Outlook, Plan};
use crate::report::chart::{Axis, Bar, Bars, Chart, Colour, LegendKey, Mark, Plot, Row, Spacing, exact};
use crate::report::format::{Unit, capitalised};
use crate::result::Cell;

/// How many settings are shown beside today's and the choice.
const RIVALS: usize = 5;

pub(super) fn of(plan: &Plan) -> Vec<Chart> {
    let setup = &plan.today.setup;
    let hypothesis = if setup.tight { ", a hypothesis" } else { "" };
    let shape = plan.unknown_shape.map(|shape| format!(" Assumes that {}.", shape::assumed(shape)));
    let footnote =
        format!("Simulated on the `{}` fleet{hypothesis}.{}", setup.fleet, shape.unwrap_or_default());
    let (purchase, settings) = (purchase::chart(plan, &footnote), Some(frontier(plan, &footnote)));
    let (first, second) =
        if purchase::is_decisive(plan) { (purchase, settings) } else { (settings, purchase) };
    [first, models(plan, &footnote), second, assumptions::chart(plan, &footnote)]
        .into_iter()
        .flatten()
        .collect()
}

/// A bill and a tail, side by side. An overloaded fleet has no tail to show.
fn row(group: &str, label: String, key: &LegendKey, bill: f64, tail_s: Option<f64>) -> Row {
    let overloaded = Bar { text: "overloaded".into(), ..Bar::default() };
    let tail = tail_s.map_or(overloaded, |seconds| Bar::of(key.clone(), exact(seconds), Unit::Seconds));
    Row { group: group.into(), label, bars: vec![Bar::of(key.clone(), exact(bill), Unit::Usd), tail] }
}

fn row_of_cell(plan: &Plan, group: &str, key: &LegendKey, cell: &Cell) -> Row {
    let tail_s = (!cell.saturated).then(|| plan.targets.tail().of(cell).value);
    row(group, brief_setting(&cell.settings), key, cell.usd_per_month.value, tail_s)
}

fn bars(plan: &Plan, rows: Vec<Row>) -> Plot {
    let tail = plan.targets.tail();
    let limits = plan.targets.limits().into_iter().filter(|(gauge, _)| *gauge == tail);
    let columns = vec![
        (Axis::new("cost a month", Unit::Usd, Spacing::FromZero), Vec::new()),
        (
            Axis::new(gauge_name(tail), Unit::Seconds, Spacing::FromZero),
            limits.map(|(_, limit)| Mark::new(limit, "target")).collect(),
        ),
    ];
    Plot::Bars(Bars { columns, rows })
}

fn key(meets_targets: bool, colour: Colour) -> LegendKey {
    if meets_targets { LegendKey::new("", colour) } else { LegendKey::new("misses a target", Colour::RED) }
}

/// Today's setting, the choice, and the best of each other kind of setting.
fn frontier(plan: &Plan, footnote: &str) -> Chart {
    let (chosen, is_met) = (plan.chosen(), plan.recommendation.is_some());
    let role = if is_met { "Recommended" } else { "Nearest" };
    let mut rows = match keeps_today(plan) {
        true => vec![row_of_cell(plan, &format!("{role}, as today"), &key(is_met, Colour::GREEN), chosen)],
        false => {
            let today_meets = plan.targets.shortfall(&plan.today).estimate <= 0.0;
            vec![
                row_of_cell(plan, role, &key(is_met, Colour::GREEN), chosen),
                row_of_cell(
                    plan,
                    &capitalised(today_label(plan)),
                    &key(today_meets, Colour::BLUE),
                    &plan.today,
                ),
            ]
        }
    };

    // Settings that differ only in a count are one kind, and the frontier has the best of each first.
    let kind = |settings: &serde_json::Map<String, serde_json::Value>| {
        brief_setting(settings).replace(|c: char| c.is_ascii_digit() || c == ',', "")
    };
    let mut kinds = vec![kind(&chosen.settings)];
    let mut rivals: Vec<&Outlook> = Vec::new();
    let others = || {
        plan.frontier
            .iter()
            .filter(|other| ![&chosen.settings, &plan.today.settings].contains(&&other.settings))
    };
    // The pay-as-you-go setting of the purchase chart stands for its kind, so that both charts give one figure.
    let is_on_purchase_chart = |other: &&Outlook| {
        plan.purchase
            .first()
            .is_some_and(|point| point.ptu == 0 && (point.usd_per_month - other.usd_per_month).abs() < 1e-6)
    };
    for other in others().filter(is_on_purchase_chart).chain(others()) {
        if !kinds.contains(&kind(&other.settings)) {
            kinds.push(kind(&other.settings));
            rivals.push(other);
        }
    }
    rivals.extend(others().filter(|other| !rivals.contains(other)).collect::<Vec<_>>());
    rivals.truncate(if chosen.workloads.is_empty() { RIVALS } else { 2 });
    rivals.sort_by(|a, b| a.usd_per_month.total_cmp(&b.usd_per_month));
    rows.extend(rivals.into_iter().map(|other| {
        let (key, tail_s) = (key(other.holds(), Colour::GREY), (!other.saturated).then_some(other.tail_s));
        row("Also tried, on shorter runs", brief_setting(&other.settings), &key, other.usd_per_month, tail_s)
    }));
    Chart {
        name: "frontier".into(),
        title: "What each setting costs, and how long requests wait".into(),
        subtitle: format!(
            "{} at {}. Bills within 0.5% count as equal, and the smaller change wins.",
            model(chosen),
            rate(plan)
        ),
        footnote: footnote.into(),
        plot: bars(plan, rows),
    }
}

/// The best choice on each model that was compared.
fn models(plan: &Plan, footnote: &str) -> Option<Chart> {
    plan.alternatives.iter().find(|other| other.assuming.is_none())?;
    let own_key = key(plan.recommendation.is_some(), Colour::GREEN);
    let mut rows = vec![row_of_cell(plan, &model(plan.chosen()), &own_key, plan.chosen())];
    for other in &plan.alternatives {
        let condition = other.assuming.as_ref().map(|answer| format!(", if on PTUs {}", answer.other));
        let group = model(&other.cell) + &condition.unwrap_or_default();
        rows.push(row_of_cell(plan, &group, &key(other.meets_targets, Colour::BLUE), &other.cell));
    }
    Some(Chart {
        name: "models".into(),
        title: "The same traffic on other models".into(),
        subtitle: "Each with its own best keys, retention and purchase.".into(),
        footnote: footnote.into(),
        plot: bars(plan, rows),
    })
}
