//! Where a log's money goes, and when, where and why its cache broke. Nothing here is simulated.
//!
//! Each request is set beside what it could have reused (`reuse`). The requests are divided into
//! groups and periods in which hits ended alike (`changes`), the extra cost of each is charged to
//! the causes that its misses show (`causes`), and the large ones are dated (`periods`), joined
//! (`faults`) and told (`message`).

mod causes;
mod changes;
mod faults;
mod labels;
mod message;
mod openings;
mod periods;
mod reuse;
mod row;
mod stretches;
mod turns;

use std::collections::BTreeMap;

pub(super) use reuse::Served;

use super::calendar::Calendar;
use super::result::{Bill, Cause, CauseCost, Diagnosis, GroupTotals};
use crate::logs::ModelLog;
use crate::units::Time;
use faults::Circumstances;
use labels::Labels;
use message::Coverage;
use row::{Row, Sums};

/// All that the diagnosis finds.
pub(super) struct Diagnosed {
    pub bill: Option<Bill>,
    pub faults: Vec<Diagnosis>,
    pub groups: Vec<GroupTotals>,
    /// For each model, the share of its bill that faults in its prompts cost.
    pub prompt_fault_shares: Vec<f64>,
}

/// `is_part` says that `--since` or `--until` left some of the log out.
pub(super) fn diagnose(models: &[Served], calendar: Calendar, show_keys: bool, is_part: bool) -> Diagnosed {
    let logs: Vec<&ModelLog> = models.iter().map(|model| model.log).collect();
    let (labels, of_models) = Labels::new(&logs, show_keys);
    let rows: Vec<Vec<Row>> =
        models.iter().zip(of_models).map(|(model, labels)| reuse::rows(model, &labels)).collect();
    let (mut faults, mut prompt_fault_shares) = (Vec::new(), Vec::new());
    let mut by_cause: BTreeMap<Cause, f64> = BTreeMap::new();
    for (model, rows) in models.iter().zip(&rows) {
        let circumstances = Circumstances {
            is_priced: model.prices.has_rates(),
            overflow_rpm: model.overflow_rpm,
            cool: Sums::of(rows.iter().filter(|row| !row.is_hot)),
            tick: if model.log.check_replayable().is_ok() { Time::ZERO } else { model.log.clock.tick },
        };
        let mut prompt_fault_usd = 0.0;
        for group in changes::groups(rows, &labels) {
            let (found, small) = faults::of_group(&group, circumstances);
            let charges = found.iter().map(|fault| &fault.charge).chain(&small);
            for charge in charges.filter(|_| circumstances.is_priced) {
                *by_cause.entry(charge.cause).or_default() += charge.usd;
            }
            let charges = found.iter().map(|fault| fault.charge);
            prompt_fault_usd +=
                charges.filter(|charge| charge.cause.is_in_prompts()).map(|charge| charge.usd).sum::<f64>();
            faults.extend(found);
        }
        prompt_fault_shares.push(if prompt_fault_usd > 0.0 {
            prompt_fault_usd / Sums::of(rows).usd
        } else {
            0.0
        });
    }
    let first = logs.iter().map(|log| log.start).min().unwrap_or_default();
    let last = logs.iter().map(|log| log.start + log.span()).max().unwrap_or_default();
    let describe =
        |fault| message::describe(&fault, &labels, calendar, Coverage { length: last - first, is_part });
    Diagnosed {
        faults: faults::join(faults).into_iter().map(describe).collect(),
        bill: bill(models, &rows, by_cause),
        groups: group_totals(models, &rows),
        prompt_fault_shares,
    }
}

fn bill(models: &[Served], rows: &[Vec<Row>], mut by_cause: BTreeMap<Cause, f64>) -> Option<Bill> {
    let usd = models.iter().filter_map(Served::usd).reduce(|sum, usd| sum + usd)?;
    let priced =
        || models.iter().zip(rows).filter(|(model, _)| model.prices.has_rates()).flat_map(|(_, rows)| rows);
    let extra = priced().next().map(|_| Sums::of(priced()).extra_usd);
    // The ordinary misses within a fault's period have not been charged to anything yet.
    by_cause.remove(&Cause::Unexplained);
    by_cause.insert(Cause::Unexplained, extra.unwrap_or(0.0) - by_cause.values().sum::<f64>());
    let mut gap: Vec<CauseCost> = by_cause.into_iter().map(|(code, usd)| CauseCost { code, usd }).collect();
    gap.retain(|part| part.usd > 1e-6 * usd);
    gap.sort_by(|a, b| b.usd.total_cmp(&a.usd));
    Some(Bill { usd, usd_best_reuse: extra.map(|extra| usd - extra), gap })
}

/// For each value of the columns that divide the bill, the costliest first.
fn group_totals(models: &[Served], rows: &[Vec<Row>]) -> Vec<GroupTotals> {
    let mut all = Vec::new();
    for column in models.iter().take(1).flat_map(|model| labels::billed_columns(&model.log.groups.columns)) {
        let mut totals: BTreeMap<Option<&str>, (GroupTotals, Sums)> = BTreeMap::new();
        for (model, rows) in models.iter().zip(rows) {
            // The rows are the requests that have a cached count, in the same order.
            let mut rows = rows.iter();
            for request in &model.log.requests {
                let (group, sums) = totals.entry(column.value(request.group)).or_default();
                let time_s = (model.log.start + request.arrival).secs();
                group.first_s = if group.requests == 0 { time_s } else { group.first_s.min(time_s) };
                group.last_s = if group.requests == 0 { time_s } else { group.last_s.max(time_s) };
                group.requests += u64::from(request.calls);
                let Some(row) = request.cached_tokens().and_then(|_| rows.next()) else { continue };
                sums.add(row);
                if model.usd().is_some() {
                    let extra = if model.prices.has_rates() { row.extra_usd } else { 0.0 };
                    *group.usd.get_or_insert(0.0) += f64::from(row.usd);
                    *group.usd_best_reuse.get_or_insert(0.0) += f64::from(row.usd - extra);
                }
            }
        }
        let from = all.len();
        all.extend(totals.into_iter().map(|(value, (group, sums))| GroupTotals {
            field: column.name.clone(),
            value: value.map(str::to_owned),
            hit_ratio: (sums.input > 0).then(|| sums.hit_ratio()),
            ..group
        }));
        all[from..].sort_by(|a, b| b.usd.unwrap_or(0.0).total_cmp(&a.usd.unwrap_or(0.0)));
    }
    all
}
