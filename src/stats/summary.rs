//! Turns a cell's batches into its figures.

use super::bill::{Cost, PING, SPILLED};
use super::interval::Sums;
use super::rare::{RareEvents, Unseen};
use super::recorder::timeline_step;
use super::tally::{
    Group, Latencies, PERCENTILES, Progress, Sample, Step, Tally, TrialPercentiles, Whole, first_in_pool,
};
use super::{Histogram, Merge, merge_by_field, merged, ratio};
use crate::catalog::Ptu;
use crate::result::{
    Caveat, Cell, CostByCause, Figure, Figures, FleetNeeded, Latency, Percentile, PtuToBuy, Setup,
    TenantFigures, TimePoint, WorkloadFigures,
};
use crate::scenario::Config;
use crate::units::{Limit, Slots, Time};

/// Some workloads' requests, with their cost.
#[derive(Debug, Clone, Default)]
struct Priced {
    group: Group,
    /// For all their requests, those that a workload's own warm-up leaves out too.
    cost: Cost,
}

merge_by_field! { Priced { group, cost } }

/// `batches` must be in order: sums of floats depend on it.
pub(crate) fn summarise(config: &Config, batches: &[Tally]) -> Cell {
    let all: Tally = merged(batches);
    let whole = Sums::new(&batches.iter().map(|batch| batch.whole.clone()).collect::<Vec<_>>());
    let minutes = |trials: u32| f64::from(trials) * (config.duration - config.warmup).minutes();
    let per_month = |usd: f64, trials: u32| ratio(usd, minutes(trials)) * 60.0 * Ptu::HOURS_A_MONTH;

    let (deployment, kind) = (&config.deployment, config.deployment.kind());
    let ptu_to_buy = config.model.ptu.as_ref().map(|ptu| {
        let deployments = config.gateway.deployments;
        let buy = |needed: f64| u64::from(deployments) * ptu.round_up(needed / f64::from(deployments), kind);
        let mean = all.whole.ptu_load / minutes(config.trials) / ptu.input_tpm;
        let (peak, cold_cache) = all.demand.ptus_to_admit(deployment.peak_percentile / 100.0);
        PtuToBuy { mean: buy(mean), peak: buy(peak.max(mean)), cold_cache: buy(cold_cache.max(mean)) }
    });
    // Provisioned capacity of no stated size is priced as if bought for the peak.
    let bought = deployment.ptu.get().map(|&ptu| u64::from(ptu) * u64::from(config.gateway.deployments));
    let paid_for = bought.or(ptu_to_buy.map(|ptu| ptu.peak)).filter(|_| kind.is_provisioned());
    let rent = |ptus: u64| {
        ptus as f64
            * config.model.ptu.as_ref().map_or(0.0, |ptu| ptu.usd_per_month(kind, deployment.ptu_billing))
    };

    let Whole { shared_machines, congestion, .. } = all.whole;
    let both = merged::<RareEvents>([&shared_machines, &congestion]).unseen(config.trials);
    let unseen = Latencies { ttft: both, total: both, wait: shared_machines.unseen(config.trials) };
    let overall = priced(config, batches, 0..config.loads.len());
    let usd_per_month = |priced: &Priced| match paid_for {
        None => per_month(priced.cost.total, priced.group.trials),
        Some(ptus) => rent(ptus) + per_month(priced.cost.spilled, priced.group.trials),
    };
    // Workloads share the rent as they would share the bill at token prices.
    let rented = overall.all.cost.total - overall.all.cost.spilled;
    let figures_of = |part: &Sums<Priced>, single_trials: &TrialPercentiles| {
        let share = if rented > 0.0 { (part.all.cost.total - part.all.cost.spilled) / rented } else { 1.0 };
        let usd = |priced: &Priced| match paid_for {
            None => priced.cost.total,
            Some(ptus) => {
                priced.cost.spilled + ratio(share * rent(ptus), per_month(1.0, priced.group.trials))
            }
        };
        figures(part, single_trials, &unseen, minutes(1), usd)
    };
    let of_workload = |(index, load): (usize, &crate::scenario::Load)| WorkloadFigures {
        name: load.workload.name.clone(),
        figures: figures_of(&priced(config, batches, index..index + 1), &all.single_trials[index]),
    };

    let saturated = all.whole.overloaded_trials * 2 > config.trials;
    let [all_slots, busiest] = [all.whole.busy_slots, all.whole.slots_of_busiest]
        .map(|slots| slots / f64::from(config.trials) / 0.95);
    let machines = all_slots / f64::from(config.slots) / f64::from(config.gateway.deployments);
    let cell = Cell {
        caveats: Vec::new(),
        usd_reserved: paid_for.map(rent),
        offered_rpm: Some(config.offered_rpm()),
        settings: config.settings.clone(),
        trials: config.trials,
        saturated,
        fleet_needed: saturated
            .then(|| FleetNeeded { machines: machines.ceil() as u64, slots: busiest.ceil() as u64 }),
        drifting: !saturated && config.should_be_level() && drifts(&whole),
        figures: figures_of(&overall, &all.single_trials[all.single_trials.len() - 1]),
        usd_per_month: overall.figure(usd_per_month),
        usd_per_month_no_cache: overall.figure(|priced| match paid_for.zip(ptu_to_buy) {
            None => per_month(priced.cost.without_cache, priced.group.trials),
            Some((paid_for, _)) if deployment.spillover && bought.is_some() => {
                let spilled = all.demand.uncached_spill_share();
                rent(paid_for) + per_month(spilled * priced.cost.without_cache, priced.group.trials)
            }
            Some((paid_for, to_buy)) => rent(to_buy.cold_cache.max(paid_for)),
        }),
        usd_by_cause: scaled(overall.all.cost.by_cause, per_month(1.0, config.trials)),
        ptu_needed: config
            .model
            .ptu
            .as_ref()
            .map(|ptu| whole.figure(|sum| ratio(sum.ptu_load, minutes(sum.trials)) / ptu.input_tpm)),
        ptu_to_buy,
        utilisation: capacity_tpm(config)
            .map(|tpm| whole.figure(|sum| ratio(sum.capacity_used, minutes(sum.trials)) / tpm)),
        rule_of_thumb: config.rule_of_thumb(),
        setup: setup(config, paid_for),
        workloads: config
            .loads
            .iter()
            .enumerate()
            .filter(|_| config.loads.len() > 1)
            .map(of_workload)
            .collect(),
        worst_tenant: tenant(config, batches, &all, |sample| -sample.hit_ratio()),
        slowest_tenant: tenant(config, batches, &all, |sample| sample.ttft.quantile(0.95)),
        timeline: timeline(config, &all.timeline),
        reuse: all.reuse.shape(),
        key_rates: all.key_rates.0,
    };
    Cell { caveats: Caveat::of(&cell, config.ptu_price_is_assumed()), ..cell }
}

fn priced(config: &Config, batches: &[Tally], workloads: std::ops::Range<usize>) -> Sums<Priced> {
    let of_batch = |batch: &Tally| {
        let costs = workloads.clone().map(|index| {
            let group = &batch.workloads[index];
            let (cost, factor) = (group.bills.cost(config, &config.loads[index]), group.volume_factor());
            Cost {
                by_cause: scaled(cost.by_cause, factor),
                total: cost.total * factor,
                spilled: cost.spilled * factor,
                without_cache: cost.without_cache * factor,
            }
        });
        let group = Group { trials: batch.whole.trials, ..merged(&batch.workloads[workloads.clone()]) };
        Priced { group, cost: merged(&costs.collect::<Vec<_>>()) }
    };
    Sums::new(&batches.iter().map(of_batch).collect::<Vec<_>>())
}

fn figures(
    sums: &Sums<Priced>,
    single_trials: &TrialPercentiles,
    unseen: &Latencies<Unseen>,
    trial_minutes: f64,
    usd: impl Fn(&Priced) -> f64,
) -> Figures {
    let served = |group: &Group| group.bills.real().requests as f64;
    let share = |part: fn(&Group) -> u64, whole: &dyn Fn(&Group) -> f64| {
        sums.share(|priced| ratio(part(&priced.group) as f64, whole(&priced.group)))
    };
    let arrived = |group: &Group| served(group) + group.failed as f64;
    let input = |group: &Group| group.bills.real().tokens.input as f64;
    let volume = |group: &Group| served(group) + group.left_out as f64;
    let latency = |of: fn(&Priced) -> &Histogram, single_trials: &[Histogram; 3], unseen: Unseen| {
        // However uncertain a percentile is, it is not below the one before it.
        let mut floor = 0.0;
        let [p50, p95, p99] = std::array::from_fn(|index| {
            let figure = sums.percentile(of, PERCENTILES[index], unseen);
            floor = figure.bounds().0.max(floor);
            Percentile {
                figure: Figure { low: figure.low.and(Some(floor)), ..figure },
                trial_low: single_trials[index].quantile(0.05),
                trial_high: single_trials[index].quantile(0.95),
            }
        });
        Latency { mean: sums.mean(of, unseen), p50, p95, p99 }
    };
    let (bills, real) = (&sums.all.group.bills, sums.all.group.bills.real());
    Figures {
        requests: real.requests,
        pings: bills.sum(PING, PING).requests,
        rpm: sums
            .figure(|priced| ratio(volume(&priced.group), f64::from(priced.group.trials) * trial_minutes)),
        hit_ratio: share(|group| group.bills.real().tokens.cached, &input),
        request_hit_ratio: share(|group| group.hits, &served),
        hit_ceiling: share(|group| group.ceiling_tokens, &input),
        overflow_share: share(|group| group.overflowed, &served),
        throttled_share: share(|group| group.throttled, &arrived),
        failed_share: share(|group| group.failed, &arrived),
        spilled_share: share(|group| group.bills.sum(PING | SPILLED, SPILLED).requests, &arrived),
        usd_per_1k_requests: sums.figure(|priced| 1000.0 * ratio(usd(priced), volume(&priced.group))),
        ttft_s: latency(|priced| &priced.group.latencies.ttft, &single_trials.ttft, unseen.ttft),
        total_s: latency(|priced| &priced.group.latencies.total, &single_trials.total, unseen.total),
        wait_s: latency(|priced| &priced.group.latencies.wait, &single_trials.wait, unseen.wait),
        tokens: real.tokens,
        uncached_tokens: real.uncached,
    }
}

fn scaled(cost: CostByCause, factor: f64) -> CostByCause {
    CostByCause {
        cached: cost.cached * factor,
        uncached: cost.uncached.zip(cost.uncached, |usd, _| usd * factor),
        write_premium: cost.write_premium * factor,
        output: cost.output * factor,
        pings: cost.pings * factor,
    }
}

/// Tokens a minute that all deployments' quota or PTUs allow.
fn capacity_tpm(config: &Config) -> Option<f64> {
    let provisioned =
        || Some(f64::from(*config.deployment.ptu.get()?) * config.model.ptu.as_ref()?.input_tpm);
    let each = config.deployment.tpm.get().map(|&tpm| tpm as f64).or_else(provisioned)?;
    Some(each * f64::from(config.gateway.deployments))
}

/// Whether the second half differs from the first by enough to matter, and by well over chance.
fn drifts(whole: &Sums<Whole>) -> bool {
    let differs = |measure: fn(Progress) -> f64, matters: f64| {
        let (change, jackknife) = whole.estimate(|sum| {
            let [first, all] = sum.progress;
            let second = Progress {
                requests: all.requests - first.requests,
                input: all.input - first.input,
                cached: all.cached - first.cached,
                ttft: all.ttft - first.ttft,
            };
            measure(second) - measure(first)
        });
        jackknife.margin().is_some_and(|margin| change.abs() > matters.max(2.0 * margin))
    };
    let all = whole.all.progress[1];
    differs(|half| ratio(half.cached, half.input), 0.01)
        || differs(|half| ratio(half.ttft, half.requests), 0.05 * ratio(all.ttft, all.requests))
        || differs(|half| ratio(half.input, half.requests), 0.05 * ratio(all.input, all.requests))
}

fn setup(config: &Config, ptu: Option<u64>) -> Setup {
    let mut retentions: Vec<&str> = config.loads.iter().map(|load| load.retention.as_str()).collect();
    retentions.sort_by_key(|&name| config.model.retentions.iter().position(|known| known == name));
    retentions.dedup();
    Setup {
        model: config.model.name().to_owned(),
        provider: config.provider.to_string(),
        retention: retentions.join(" + "),
        retention_is_best_case: config
            .loads
            .iter()
            .any(|load| load.policy.extended && load.rules.idle == Limit::None),
        fleet: config.fleet_name.clone(),
        machines: config.fleet.machines,
        slots: config.slots,
        tight: config.fleet.slots == Slots::Tight,
        overflow_rpm: config.fleet.overflow_rpm.get().copied(),
        ptu,
        warmup_s: config.warmup.secs(),
        duration_s: config.duration.secs(),
    }
}

/// The pool of tenants with the most `badness`.
fn tenant(
    config: &Config,
    batches: &[Tally],
    all: &Tally,
    badness: impl Fn(&Sample) -> f64,
) -> Option<TenantFigures> {
    let pools = all.tenants.iter().enumerate().flat_map(|(workload, pools)| {
        pools
            .iter()
            .enumerate()
            .filter(|(_, sample)| sample.ttft.count() > 0)
            .map(move |(pool, sample)| (workload, pool, sample))
    });
    let (index, pool, sample) = pools.max_by(|a, b| badness(a.2).total_cmp(&badness(b.2)))?;
    let sums = Sums::new(&batches.iter().map(|batch| batch.tenants[index][pool].clone()).collect::<Vec<_>>());
    let workload = &config.loads[index].workload;
    Some(TenantFigures {
        workload: workload.name.clone(),
        tenant: first_in_pool(pool) + 1,
        last_tenant: first_in_pool(pool + 1).min(workload.tenants),
        requests: sample.ttft.count(),
        hit_ratio: sums.share(Sample::hit_ratio),
        ttft_p95_s: sums.percentile(|sample| &sample.ttft, 0.95, Unseen::default()),
    })
}

fn timeline(config: &Config, steps: &[Step]) -> Vec<TimePoint> {
    let length = timeline_step(config).unwrap_or(Time::ZERO);
    let point = |(index, step): (i64, &Step)| {
        let start = config.warmup + length * index;
        let end = (start + length).min(config.duration);
        let (served, minutes) =
            (step.served.ttft.count(), f64::from(config.trials) * (end - start).minutes());
        let [ttft_p50_s, ttft_p95_s, ttft_p99_s] =
            PERCENTILES.map(|share| (served > 0).then(|| step.served.ttft.quantile(share)));
        TimePoint {
            start_s: start.secs(),
            end_s: end.secs(),
            rpm: (served + step.failed) as f64 / minutes,
            hit_ratio: (served > 0).then(|| step.served.hit_ratio()),
            ttft_p50_s,
            ttft_p95_s,
            ttft_p99_s,
            throttled_share: ratio(step.throttled as f64, (served + step.failed) as f64),
            utilisation: capacity_tpm(config).map(|tpm| step.capacity_used / minutes / tpm),
        }
    };
    // A sliver of a step at the end would show a rate that means nothing.
    (0..).zip(steps).map(point).filter(|point| point.end_s - point.start_s >= length.secs() / 10.0).collect()
}
