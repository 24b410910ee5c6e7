//! What to buy: PTUs against pay-as-you-go, in sentences and as a chart.

use super::shape;
use super::words::{against, model, offered_rpm, rate, rate_varies, setting, today_label, usd};
use crate::catalog::Billing;
use crate::compare::SAME_COST;
use crate::plan::{Capacity, Offer, Plan, PurchasePoint};
use crate::report::chart::{
    Axis, Chart, Colour, Lines, Mark, Panel, Plot, Point, Series, Spacing, Stroke, exact,
};
use crate::report::format::{self, Unit, count};
use crate::result::Cell;

fn billed(billing: Billing) -> &'static str {
    match billing {
        Billing::Hourly => "by the hour",
        Billing::Monthly => "reserved monthly",
    }
}

fn ptus(ptus: u32) -> String {
    count(ptus.into(), "PTU")
}

/// Each deployment's PTUs in `cell`; 0 for pay-as-you-go.
fn bought(cell: &Cell) -> u32 {
    cell.settings.get("deployment.ptu").and_then(|ptu| ptu.as_u64()).unwrap_or(0) as u32
}

/// Whether PTUs are part of the decision, and not only priced.
pub(super) fn is_decisive(plan: &Plan) -> bool {
    plan.today.setup.ptu.is_some() || plan.chosen().setup.ptu.is_some()
}

pub(super) fn sentences(plan: &Plan) -> Vec<String> {
    let (Some(capacity), Some(pay_as_you_go)) = (&plan.capacity, plan.purchase.first()) else {
        return Vec::new();
    };
    let (pay_as_you_go, chosen) = (pay_as_you_go.usd_per_month, plan.chosen());
    let offer = |billing| capacity.offers.iter().find(|offer| offer.billing == billing);
    let break_even = |offer: &Offer| match offer.break_even {
        Some(factor) => format!(
            "They break even with pay-as-you-go at about {} requests a minute, {} of this traffic.",
            Unit::Number.format(factor * offered_rpm(plan)),
            Unit::Share.format(factor),
        ),
        None => "At that price they do not break even with pay-as-you-go at any traffic.".to_owned(),
    };
    let costs = |offer: &Offer, other: f64| {
        let (bill, comparison) = (usd(plan, offer.usd_per_month), against(plan, offer.usd_per_month, other));
        let spills = plan.purchase.iter().any(|point| point.ptu == offer.ptu && point.spillover);
        let spillover = if spills { " with spillover" } else { "" };
        format!("{} {}{spillover} cost {bill} a month, {comparison}", ptus(offer.ptu), billed(offer.billing))
    };

    let mut sentences = Vec::new();
    let is_barred = shape::bars_ptus(plan);
    let condition = if is_barred { "On that assumption, " } else { "" };
    if let Some(offer) = offer(capacity.billing).filter(|offer| {
        is_decisive(plan)
            || offer.billing == Billing::Monthly
            || (is_barred && offer.usd_per_month < pay_as_you_go)
    }) {
        sentences.push(format!(
            "{condition}{} pay-as-you-go. {}",
            costs(offer, pay_as_you_go),
            break_even(offer)
        ));
    }
    let bill = chosen.usd_per_month.value;
    match offer(Billing::Monthly).filter(|offer| !offer.is_allowed) {
        Some(offer) if offer.usd_per_month < bill * (1.0 - 4.0 * SAME_COST) => sentences.push(format!(
            "{}{} this choice. {}",
            if is_barred { condition } else { "With `--commitment monthly` it could be cheaper: " },
            costs(offer, bill),
            break_even(offer)
        )),
        _ => {}
    }
    if let Some(last) = sentences.last_mut().filter(|_| plan.unknown_shape.is_none() && !rate_varies(plan)) {
        *last += " The rate is taken as steady day and night; with a daily `curve`, PTUs save less.";
    }
    if let Some(fewest) =
        capacity.ptu_without_spillover.filter(|&fewest| is_decisive(plan) && fewest != bought(chosen))
    {
        sentences.push(format!(
            "Without spillover, it takes about {} to keep to the limit on 429s.",
            ptus(fewest)
        ));
    }
    sentences.extend(other_answers(plan, chosen, capacity.ptu_without_spillover));
    if let Some(last) = sentences.last_mut().filter(|_| capacity.price_is_assumed) {
        *last += &price_note(capacity);
    }
    sentences
}

fn price_note(capacity: &Capacity) -> String {
    let prices = capacity.offers.iter().map(|offer| {
        format!("{} a month {}", Unit::Usd.format(offer.usd_per_ptu_month), billed(offer.billing))
    });
    format!(
        " PTU prices are assumed ({}): give yours with `--set ptu.usd_per_hour=` or `ptu.usd_per_month=`.",
        prices.collect::<Vec<_>>().join(", ")
    )
}

/// Both answers to what is unknown about the PTUs of `cell`'s model, whose best choice it is.
pub(super) fn other_answers(
    plan: &Plan,
    cell: &Cell,
    without_spillover: Option<u32>,
) -> impl Iterator<Item = String> {
    let outcome = |cell: &Cell, fewest: Option<u32>| {
        let fewest = fewest.map(|fewest| format!("it takes {} without spillover, and ", ptus(fewest)));
        let purchase = if bought(cell) > 0 { ptus(bought(cell)) } else { "pay-as-you-go".to_owned() };
        format!(
            "{}the best choice is {purchase} at {}",
            fewest.unwrap_or_default(),
            usd(plan, cell.usd_per_month.value)
        )
    };
    let same_model = plan.alternatives.iter().filter(move |other| model(&other.cell) == model(cell));
    same_model.filter_map(move |other| {
        let answer = other.assuming.as_ref()?;
        Some(format!(
            "How {} caches on PTUs is not documented. If {}, as assumed, {} a month. If {}, {}.",
            cell.setup.model,
            answer.usual,
            outcome(cell, without_spillover),
            answer.other,
            outcome(&other.cell, other.ptu_without_spillover),
        ))
    })
}

/// The bill against the PTUs bought, split into reserved and spilled, with the pay-as-you-go line.
pub(super) fn chart(plan: &Plan, footnote: &str) -> Option<Chart> {
    let (capacity, (pay_as_you_go, _)) = (plan.capacity.as_ref()?, plan.purchase.split_first()?);
    let has_spillover = plan.purchase.iter().any(|point| point.spillover);
    let curve: Vec<&PurchasePoint> =
        plan.purchase.iter().filter(|point| point.ptu > 0 || has_spillover).collect();
    let series = |name: &str, colour, stroke, usd: &dyn Fn(&PurchasePoint) -> f64| Series {
        name: name.into(),
        colour,
        stroke,
        points: curve.iter().map(|point| Point::new(point.ptu.into(), exact(usd(point)))).collect(),
        ..Series::default()
    };
    let mut all = Vec::new();
    all.extend(has_spillover.then(|| {
        series("spilled, at token prices", Colour::ORANGE, Stroke::Area, &|point| point.usd_per_month)
    }));
    all.push(series(&format!("PTUs {}", billed(capacity.billing)), Colour::BLUE, Stroke::Area, &|point| {
        point.reserved_usd_per_month
    }));
    let price_of = |billing| {
        capacity.offers.iter().find(|offer| offer.billing == billing).map(|offer| offer.usd_per_ptu_month)
    };
    if let Some((monthly, hourly)) = price_of(Billing::Monthly).zip(price_of(Billing::Hourly))
        && capacity.billing == Billing::Hourly
        && monthly < hourly
    {
        let bill = |point: &PurchasePoint| {
            point.reserved_usd_per_month * monthly / hourly + point.spilled_usd_per_month()
        };
        all.push(series("the whole bill, if reserved monthly", Colour::INK, Stroke::Dotted, &bill));
    }

    let role = if plan.recommendation.is_some() { "recommended" } else { "nearest" };
    let today = Some((today_label(plan), &plan.today, Colour::RED))
        .filter(|_| setting(&plan.today.settings) != setting(&plan.chosen().settings));
    for (role, cell, colour) in today.into_iter().chain([(role, plan.chosen(), Colour::GREEN)]) {
        // A deployment that turns requests away has a small bill, which is no place on this curve.
        if cell.figures.failed_share.value <= 0.01 && cell.setup.ptu.is_some() == (bought(cell) > 0) {
            let purchase = if bought(cell) > 0 { ptus(bought(cell)) } else { "no PTUs".to_owned() };
            let label = format!("{role}: {purchase}, {}", usd(plan, cell.usd_per_month.value));
            let point = Point { x: exact(bought(cell).into()), y: exact(cell.usd_per_month.value), label };
            all.push(Series { colour, stroke: Stroke::None, points: vec![point], ..Series::default() });
        }
    }
    let assumed = if capacity.price_is_assumed { " PTU prices are assumed." } else { "" };
    Some(Chart {
        name: "purchase".into(),
        title: "Monthly cost against PTUs bought".into(),
        subtitle: format!(
            "{} at {}, on {}, with the best keys.",
            model(&plan.today),
            rate(plan),
            format::deployment_type(capacity.deployment_type.name()),
        ),
        footnote: format!("{footnote}{assumed}"),
        plot: Plot::Lines(Lines {
            x: Axis::new("provisioned throughput units (PTUs)", Unit::Number, Spacing::FromZero),
            marks: Vec::new(),
            panels: vec![Panel {
                y: Axis::new("cost a month", Unit::Usd, Spacing::FromZero),
                marks: vec![Mark::new(
                    pay_as_you_go.usd_per_month,
                    format!("pay-as-you-go: {}", usd(plan, pay_as_you_go.usd_per_month)),
                )],
                series: all,
            }],
        }),
    })
}
