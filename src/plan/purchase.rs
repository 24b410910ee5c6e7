//! The bill against the PTUs bought, the best count under each billing, and where it breaks even.

use super::baseline::token_factor;
use super::result::{Capacity, Offer, PurchasePoint};
use crate::catalog::Billing;
use crate::compare::{Curve, Decision, Run};

pub(super) fn of(decision: &Decision, today: &Run) -> (Vec<PurchasePoint>, Option<Capacity>) {
    let Decision { runner, chosen, findings, allowed, .. } = decision;
    let point = |run: &Run, factor: f64| PurchasePoint {
        ptu: run.setting.purchase.ptu_count(),
        usd_per_month: run.rent() + factor * run.token_bill(),
        reserved_usd_per_month: run.rent(),
        spillover: run.setting.purchase.spillover,
        meets_targets: runner.shortfall(run).estimate <= 0.0,
    };
    let Some((curve, first)) =
        findings.curve.as_ref().and_then(|curve| Some((curve, curve.sizes.all().next()?)))
    else {
        return (vec![point(chosen, 1.0)], None);
    };
    let Curve { sizes, pay_as_you_go, .. } = curve;
    let (factor, purchase) = (token_factor(chosen, pay_as_you_go), first.setting.purchase);

    // Where a count has several runs, the first here stands: the confirmed ones are the most exact.
    let is_on_curve = |run: &&Run| {
        let own = run.setting.purchase;
        match own.kind.is_provisioned() {
            true => {
                own.ptu_count() > 0 && (own.kind, own.ptu_billing) == (purchase.kind, purchase.ptu_billing)
            }
            false => own.kind == pay_as_you_go.setting.purchase.kind,
        }
    };
    let is_searched = |today: &&Run| [first, pay_as_you_go].iter().any(|run| run.setting == today.setting);
    let confirmed = [chosen].into_iter().chain(Some(today).filter(is_searched));
    let mut points: Vec<PurchasePoint> = confirmed.filter(is_on_curve).map(|run| point(run, 1.0)).collect();
    let searched = [pay_as_you_go].into_iter().chain(&sizes.fewest).chain(&sizes.spilling);
    points.extend(searched.map(|run| point(run, factor)));
    points.sort_by_key(|point| point.ptu);
    points.dedup_by_key(|point| point.ptu);
    // A smaller count without spillover than the choice's did not pass on fresh seeds.
    let fewest = decision.ptu_without_spillover();
    points.retain(|point| point.ptu == 0 || point.spillover || Some(point.ptu) >= fewest);

    let deployments = f64::from(first.config.gateway.deployments);
    let mean_ptu = first.cell.ptu_needed.as_ref().map_or(0.0, |needed| needed.value) * factor;
    let offer = |billing: Billing| {
        let usd_per_ptu_month = runner.ptu_price(purchase.kind, billing);
        let price = usd_per_ptu_month * deployments;
        let bill = |point: &&PurchasePoint| price * f64::from(point.ptu) + point.spilled_usd_per_month();
        let bought = || points.iter().filter(|point| point.ptu > 0);
        let meeting = bought().filter(|point| point.meets_targets).min_by(|a, b| bill(a).total_cmp(&bill(b)));
        let is_chosen = |point: &&PurchasePoint| {
            (point.ptu, billing) == (chosen.setting.purchase.ptu_count(), chosen.setting.purchase.ptu_billing)
        };
        let best = bought().find(is_chosen).or(meeting).or_else(|| bought().next_back())?;
        Some(Offer {
            billing,
            is_allowed: billing == Billing::Hourly || allowed.commitment == billing,
            usd_per_ptu_month,
            ptu: best.ptu,
            usd_per_month: bill(&best),
            break_even: break_even(&points, best, price, mean_ptu / deployments),
        })
    };
    let capacity = Capacity {
        deployment_type: purchase.kind,
        billing: purchase.ptu_billing,
        price_is_assumed: first.config.ptu_price_is_assumed(),
        ptu_without_spillover: fewest,
        offers: Billing::ALL.iter().copied().filter_map(offer).collect(),
    };
    (points, Some(capacity))
}

/// The multiple of the traffic at which `bought` costs what pay-as-you-go does; `None` if it never does.
///
/// Half the traffic on some PTUs costs half of what all of it does on twice as many. So if `n` PTUs
/// break even at this traffic, the PTUs bought do so at `bought / n` times it.
fn break_even(points: &[PurchasePoint], bought: &PurchasePoint, price: f64, mean_ptu: f64) -> Option<f64> {
    let pay_as_you_go = points.first()?.usd_per_month;
    if price * mean_ptu >= pay_as_you_go {
        return None;
    }
    let saving =
        |point: &PurchasePoint| pay_as_you_go - point.spilled_usd_per_month() - price * f64::from(point.ptu);
    let counts: Vec<&PurchasePoint> = points.iter().filter(|point| point.ptu > 0).collect();
    let last_to_save = counts.iter().rposition(|point| saving(point) >= 0.0);
    let even = match last_to_save.and_then(|place| counts.get(place..place + 2)) {
        Some(&[saves, loses]) => {
            let share = saving(saves) / (saving(saves) - saving(loses));
            f64::from(saves.ptu) + share * f64::from(loses.ptu - saves.ptu)
        }
        // Outside the counts that were tried, what spills is taken to stay as at the nearest of them.
        _ => (pay_as_you_go - counts[last_to_save.unwrap_or(0)].spilled_usd_per_month()) / price,
    };
    (even > 0.0).then(|| f64::from(bought.ptu) / even)
}
