//! The few assumptions that move the answer, in sentences and as a chart.

use super::words::{
    claims_saving, failure, gauge_name, keeps_today, plain_setting, saving, subject, supposed_value,
    supposition, todays_setting, usd,
};
use crate::plan::{Plan, Variation};
use crate::report::chart::{Axis, Bar, Bars, Chart, Colour, LegendKey, Mark, Plot, Row, Spacing};
use crate::report::format::{Unit, count};

/// How many assumptions are named.
const NAMED: usize = 3;
/// One that moves the money by less than this share of the bill is not worth naming.
const LITTLE: f64 = 0.01;
/// An unknown whose two answers are both shown wherever it moves the money.
const UNKNOWN: &str = "cache.reuse_unmarked_prefix";

/// Varying the assumptions says nothing where the fleet is overloaded, or the simulation misses its log.
fn is_informative(plan: &Plan) -> bool {
    !plan.chosen().saturated && !plan.observed.is_some_and(|log| log.misses_hit_ratio())
}

/// How far a variation moves the bill or the saving, as a share of the bill.
fn effect(plan: &Plan, variation: &Variation) -> f64 {
    let bill = plan.chosen().usd_per_month.value;
    let moves = (variation.outlook.usd_per_month - bill)
        .abs()
        .max((variation.saving_usd_per_month - saving(plan)).abs());
    moves / bill.max(f64::MIN_POSITIVE)
}

/// How far a variation raises the bill or cuts the saving, as a share of the bill.
fn harm(plan: &Plan, variation: &Variation) -> f64 {
    let bill = plan.chosen().usd_per_month.value;
    let worse = (variation.outlook.usd_per_month - bill).max(saving(plan) - variation.saving_usd_per_month);
    worse / bill.max(f64::MIN_POSITIVE)
}

/// Whether a variation turns the saving into a loss.
fn loses(plan: &Plan, variation: &Variation) -> bool {
    let loss = -variation.saving_usd_per_month;
    claims_saving(plan) && variation.better.is_some() && loss > LITTLE * variation.outlook.usd_per_month
}

/// Where the saving turns into a loss, as a phrase.
pub(super) fn losses(plan: &Plan) -> Option<String> {
    let losses = plan.sensitivity.iter().filter(|variation| loses(plan, variation)).count();
    (losses > 0 && is_informative(plan))
        .then(|| format!("under {losses} of the {} changes to the assumptions", plan.sensitivity.len()))
}

/// Whether a variation changes the answer: to another setting, or between meeting the targets and not.
fn overturns(plan: &Plan, variation: &Variation) -> bool {
    let is_met = plan.targets.shortfall(plan.chosen()).estimate <= 0.0;
    variation.better.is_some() || variation.outlook.holds() != is_met
}

/// The variation that matters most of each assumption that matters, the first few of them. Bad news
/// comes before good.
fn movers(plan: &Plan) -> Vec<&Variation> {
    let mut movers: Vec<&Variation> = plan.sensitivity.iter().collect();
    movers.retain(|variation| overturns(plan, variation) || effect(plan, variation) > LITTLE);
    movers.sort_by(|a, b| {
        let importance = |variation: &Variation| {
            let (is_unknown, is_bad) = (variation.name == UNKNOWN, harm(plan, variation) > LITTLE);
            (is_unknown, loses(plan, variation), overturns(plan, variation), is_bad, effect(plan, variation))
        };
        importance(b).partial_cmp(&importance(a)).unwrap_or(std::cmp::Ordering::Equal)
    });
    let mut named: Vec<&Variation> = Vec::new();
    for variation in movers {
        named.extend(named.iter().all(|other| other.name != variation.name).then_some(variation));
    }
    named.truncate(NAMED);
    named
}

fn consequence(plan: &Plan, variation: &Variation) -> String {
    let (outlook, bill) = (&variation.outlook, usd(plan, variation.outlook.usd_per_month));
    let (saved, today) = (variation.saving_usd_per_month, todays_setting(plan));
    let loss = format!("the bill is {bill}, {} more than with {today}", usd(plan, -saved));
    match &variation.better {
        Some(_) if outlook.holds() && loses(plan, variation) => loss,
        Some(better) if outlook.holds() => {
            let gain = usd(plan, outlook.usd_per_month - better.usd_per_month);
            format!("another setting is {gain} a month cheaper ({})", plain_setting(&better.settings))
        }
        Some(better) => {
            format!("{}, and it takes {}", failure(plan, outlook), plain_setting(&better.settings))
        }
        None if overturns(plan, variation) => failure(plan, outlook),
        None if keeps_today(plan) => format!("the bill is {bill}"),
        None if saved >= 0.0 => format!("the bill is {bill} and the saving {}", usd(plan, saved)),
        None if claims_saving(plan) && -saved <= LITTLE * outlook.usd_per_month => {
            format!("the bill is {bill}, about the same as with {today}")
        }
        None => loss,
    }
}

pub(super) fn sentences(plan: &Plan) -> Vec<String> {
    let (tried, movers) = (count(plan.sensitivity.len() as u64, "change"), movers(plan));
    let overturning = plan.sensitivity.iter().filter(|variation| overturns(plan, variation)).count();
    let mut sentences = Vec::new();
    if !plan.sensitivity.is_empty() && is_informative(plan) {
        let mut text = match overturning {
            0 => format!("Of {tried} to the assumptions about the provider, none alters this answer."),
            1 => format!("Of {tried} to the assumptions about the provider, one alters this answer."),
            several => {
                format!("Of {tried} to the assumptions about the provider, {several} alter this answer.")
            }
        };
        for mover in movers {
            // Good news is quoted only after the other end of its range.
            let is_good = harm(plan, mover) <= LITTLE && !overturns(plan, mover);
            let others = plan.sensitivity.iter().filter(|other| is_good && subject(other) == subject(mover));
            let worst = others.max_by(|a, b| harm(plan, a).total_cmp(&harm(plan, b)));
            for variation in worst.filter(|worst| *worst != mover).into_iter().chain([mover]) {
                text += &format!(" If {}, {}.", supposition(variation), consequence(plan, variation));
            }
        }
        sentences.push(text);
    }
    let inferred = plan.assumptions.iter().filter(|assumption| assumption.name.starts_with("trace."));
    let inferred: Vec<String> = inferred.map(|assumption| assumption.source.clone()).collect();
    if !inferred.is_empty() {
        sentences.push(format!(
            "The answer also rests on what was inferred from the log, which was not varied and may move it more. {}",
            inferred.join(" ")
        ));
    }
    sentences
}

pub(super) fn chart(plan: &Plan, footnote: &str) -> Option<Chart> {
    let (chosen, tail, movers) = (plan.chosen(), plan.targets.tail(), movers(plan));
    if movers.is_empty() || !is_informative(plan) {
        return None;
    }
    let shows_saving = !keeps_today(plan);
    let row = |group: String,
               label: String,
               key: LegendKey,
               [bill, saving, tail_s]: [f64; 3],
               is_overloaded: bool| {
        let bar = |value: f64, unit: Unit| Bar {
            spans: vec![(key.clone(), value.min(0.0), value.max(0.0))],
            text: if value < 0.0 { format!("loses {}", unit.format(-value)) } else { unit.format(value) },
            ..Bar::default()
        };
        let tail = if is_overloaded {
            Bar { text: "overloaded".into(), ..Bar::default() }
        } else {
            bar(tail_s, Unit::Seconds)
        };
        let bars = [Some(bar(bill, Unit::Usd)), shows_saving.then(|| bar(saving, Unit::Usd)), Some(tail)];
        Row { group, label, bars: bars.into_iter().flatten().collect() }
    };
    let assumed = [chosen.usd_per_month.value, saving(plan), tail.of(chosen).value];
    let mut rows =
        vec![row(String::new(), "as assumed".into(), LegendKey::new("", Colour::GREY), assumed, false)];
    for mover in movers {
        for variation in plan.sensitivity.iter().filter(|other| subject(other) == subject(mover)) {
            let outlook = &variation.outlook;
            let key = match &variation.better {
                _ if !outlook.holds() => LegendKey::new("misses a target", Colour::RED),
                Some(_) if loses(plan, variation) => {
                    LegendKey::new("today's setting is cheaper", Colour::PINK)
                }
                Some(_) => LegendKey::new("another setting is cheaper", Colour::ORANGE),
                None => LegendKey::new("the choice stands", Colour::SKY),
            };
            let figures = [outlook.usd_per_month, variation.saving_usd_per_month, outlook.tail_s];
            rows.push(row(subject(variation), supposed_value(variation), key, figures, outlook.saturated));
        }
    }
    let limits = plan.targets.limits().into_iter().filter(|(gauge, _)| *gauge == tail);
    let columns = [
        Some((Axis::new("cost a month", Unit::Usd, Spacing::FromZero), Vec::new())),
        shows_saving.then(|| (Axis::new("saving a month", Unit::Usd, Spacing::FromZero), Vec::new())),
        Some((
            Axis::new(gauge_name(tail), Unit::Seconds, Spacing::FromZero),
            limits.map(|(_, limit)| Mark::new(limit, "target")).collect(),
        )),
    ];
    Some(Chart {
        name: "sensitivity".into(),
        title: "If the assumptions are wrong".into(),
        subtitle: format!(
            "The chosen setting under the assumptions that move it most, changed one at a time.{}",
            if shows_saving {
                format!(" The saving is against {}.", todays_setting(plan))
            } else {
                String::new()
            }
        ),
        footnote: footnote.into(),
        plot: Plot::Bars(Bars { columns: columns.into_iter().flatten().collect(), rows }),
    })
}
