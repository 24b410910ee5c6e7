//! The answer to a sweep: which setting to take, and what the others would do.

use super::change::{between, distance};
use super::finding::{Finding, FindingKind};
use crate::compare::rank;
use crate::report::format::{capitalised, list};
use crate::report::run::metric::{HIT, MONTHLY, Metric, P95, SLOWEST_P95, THROTTLED, TRACE, WORST_HIT};
use crate::report::run::sweep::{Line, Setting, Sweep, SweepAxis, highest, spread};
use crate::result::Cell;

/// The settings that a team chooses, as against the traffic that it has. An earlier one is likelier
/// to be what a sweep asks about.
const CHOICES: [&str; 12] = [
    "ptu",
    "tpm",
    "key",
    "prime",
    "balance",
    "breakpoints",
    "keep_alive",
    "case",
    "buckets",
    "retention",
    "model",
    "spillover",
];
/// Up to this many named settings are each compared with the first.
const MOST_COMPARED: usize = 4;
/// Of a larger sweep, an even sample of lines is searched for the pair to compare.
const MOST_LINES: usize = 200;

pub(super) fn of(sweep: &Sweep) -> Vec<Finding> {
    let Some(axis) = subject(sweep) else { return Vec::new() };
    let lines = served_lines(sweep, axis);
    let Some(line) = widest_line(&lines) else { return Vec::new() };
    let mut findings = Vec::new();
    if axis.numbers.is_none() {
        findings.extend(worst_tenant(sweep, axis, &lines));
        let best = match line.iter().all(|setting| setting.cell.setup.model == line[0].cell.setup.model) {
            true => best(sweep, axis, &lines),
            false => cheapest(sweep, axis, line),
        };
        let is_contested =
            best.as_ref().is_some_and(|best| best.kind == FindingKind::Best && best.cells.len() > 1);
        let is_advice =
            findings.is_empty() && best.as_ref().is_some_and(|best| best.kind == FindingKind::Best);
        let is_many = line.len() > MOST_COMPARED;
        findings.extend(
            best.filter(|_| is_contested || line.len() > 2)
                .map(|best| best.answering(is_contested || is_many || is_advice)),
        );
        let is_answered = findings.iter().any(|finding| finding.answers);
        findings.extend(named(sweep, axis, line, &lines, !is_answered));
        return findings;
    }
    let choice =
        capacity(sweep, axis, line).or_else(|| best(sweep, axis, &lines).filter(|_| axis.is_curve()));
    match choice.map(|choice| (&sweep.settings[choice.cells[0]], choice)) {
        Some((chosen, choice)) => {
            findings.push(choice.answering(true));
            let line = lines
                .iter()
                .find(|line| line.iter().any(|setting| setting.index == chosen.index))
                .unwrap_or(line);
            let ends = [line[0], line[line.len() - 1]].into_iter().filter(|end| end.index != chosen.index);
            findings.extend(ends.map(|end| between(sweep, axis, chosen, end)));
        }
        None => findings.push(widest_step(sweep, axis, line).answering(true)),
    }
    let is_of_the_run =
        |axis: &SweepAxis| ["duration", "warmup", "trials", "seed"].iter().any(|name| axis.is(name));
    for other in sweep
        .axes
        .iter()
        .filter(|other| other.index != axis.index && !sweep.is_context(other) && !is_of_the_run(other))
        .take(2)
    {
        findings.extend(widest_line(&served_lines(sweep, other)).map(|line| widest_step(sweep, other, line)));
    }
    findings
}

/// The axis that the sweep asks about. The others give the circumstances.
fn subject<'a>(sweep: &'a Sweep) -> Option<&'a SweepAxis> {
    let main = sweep.main()?;
    let chosen = |name: &&str| sweep.axes.iter().find(|axis| axis.is(name) && !sweep.is_context(axis));
    Some(if main.is("buckets") { main } else { CHOICES.iter().find_map(chosen).unwrap_or(main) })
}

fn served_lines<'a>(sweep: &'a Sweep, axis: &SweepAxis) -> Vec<Line<'a>> {
    let mut lines = sweep.lines(axis);
    lines.iter_mut().for_each(|line| line.retain(|setting| setting.requests > 0));
    lines.retain(|line| line.len() > 1);
    spread(&lines, MOST_LINES)
}

/// The two cells of a line that differ most, in the line's order.
fn widest_pair<'a>(line: &Line<'a>) -> [&'a Setting<'a>; 2] {
    let ends = [line[0], line[line.len() - 1]];
    let metrics = [HIT, P95, THROTTLED, Metric::cost(ends)];
    let extremes = metrics.iter().filter_map(|metric| metric.extremes(line.iter().copied()));
    let mut pair = highest([ends].into_iter().chain(extremes), |[a, b]| distance(a, b)).unwrap_or(ends);
    pair.sort_by_key(|setting| line.iter().position(|other| other.index == setting.index));
    pair
}

fn width(line: &Line) -> f64 {
    let [a, b] = widest_pair(line);
    distance(a, b)
}

fn widest_line<'l, 'a>(lines: &'l [Line<'a>]) -> Option<&'l Line<'a>> {
    highest(lines, |line| width(line))
}

/// The widest pair, or two neighbours where most of the change in the hit ratio falls between them.
fn widest_step(sweep: &Sweep, axis: &SweepAxis, line: &Line) -> Finding {
    let [from, to] = widest_pair(line);
    let step = highest(line.windows(2), |step| HIT.gap(step[0], step[1]));
    match step
        .filter(|step| axis.is_curve() && HIT.gap(step[0], step[1]) >= (0.7 * HIT.gap(from, to)).max(0.1))
    {
        Some(step) => between(sweep, axis, step[0], step[1]),
        None => between(sweep, axis, from, to),
    }
}

/// Settings with names: each against the first where the axis does most, and then where it does
/// the opposite, or least.
fn named(sweep: &Sweep, axis: &SweepAxis, line: &Line, lines: &[Line], answers: bool) -> Vec<Finding> {
    let pairs = match line.len() {
        ..=MOST_COMPARED => line[1..].iter().map(|&to| [line[0], to]).collect(),
        _ => vec![widest_pair(line)],
    };
    let mut findings: Vec<Finding> =
        pairs.iter().map(|[from, to]| between(sweep, axis, from, to).answering(answers)).collect();
    if let [[from, to]] = pairs[..] {
        let gain = |from: &Setting, to: &Setting| {
            (to.hit_ratio.value - from.hit_ratio.value).signum() * distance(from, to)
        };
        let twins = lines.iter().filter_map(|line| {
            let twin = |of: &Setting| {
                line.iter().copied().find(|setting| setting.at[axis.index] == of.at[axis.index])
            };
            twin(from).zip(twin(to))
        });
        // A cell in which nothing can differ, such as one deployment behind a gateway, teaches least.
        let twins = twins.filter(|(a, b)| distance(a, b) > 0.0 || lines.len() == 2);
        let least = highest(twins, |(a, b)| -gain(a, b) / gain(from, to));
        let is_news = |&(a, b): &(&Setting, &Setting)| gain(a, b) / gain(from, to) < 0.7;
        findings.extend(least.filter(is_news).map(|(a, b)| between(sweep, axis, a, b)));
    }
    findings
}

/// The setting that ranks first on each line. Neighbouring lines with the same one are told together.
fn best(sweep: &Sweep, axis: &SweepAxis, lines: &[Line]) -> Option<Finding> {
    let is_choice = CHOICES.iter().any(|name| axis.is(name));
    let is_same_work = |line: &Line| {
        let alike = |a: f64, b: f64| (a / b).ln().abs() < 0.2;
        line.iter().all(|setting| alike(setting.mean_input(), line[0].mean_input()))
            && Metric::cost(line.iter().copied()) == MONTHLY
    };
    let changes_fleet = |line: &Line| line.iter().any(|setting| sweep.changes_fleet(axis, setting));
    if !is_choice || !lines.iter().all(is_same_work) || lines.iter().any(changes_fleet) {
        return None;
    }
    let winners = lines.iter().filter_map(|line| {
        let cells: Vec<Cell> = line.iter().map(|setting| setting.cell.clone()).collect();
        Some(line[*rank(&cells).first()?]).filter(|setting| !setting.cell.saturated)
    });
    let winners: Vec<&Setting> = winners.collect();
    let groups: Vec<&[&Setting]> = winners.chunk_by(|a, b| a.at[axis.index] == b.at[axis.index]).collect();
    let first = *winners.first()?;
    let place = |group: &&[&Setting]| {
        let [from, to] = [group[0], group[group.len() - 1]].map(|setting| sweep.phrase(setting, Some(axis)));
        let circumstances = match group.len() {
            _ if group.len() == lines.len() => String::new(),
            1 => format!(" with {from}"),
            2 => format!(" with {from} or {to}"),
            _ if sweep.axes.len() > 2
                || sweep.axes.iter().all(|other| other.index == axis.index || other.numbers.is_none()) =>
            {
                format!(" with {from} and {} other settings", group.len() - 1)
            }
            _ => format!(" from {from} to {to}"),
        };
        format!("{}{circumstances}", axis.phrase(group[0]))
    };
    let places: Vec<String> = groups.iter().take(MOST_COMPARED).map(place).collect();
    let more = if groups.len() > MOST_COMPARED { ", and others elsewhere" } else { "" };
    let figures = format!(
        "{} gives a hit ratio of {} and a TTFT p95 of {}, for {} a month",
        if groups.len() == 1 { "it".into() } else { axis.phrase(first) },
        HIT.text(first),
        P95.text(first),
        MONTHLY.text(first)
    );
    let message = format!(
        "use {}{more}. Of the settings tried on {}, that is the cheapest with a TTFT p95 near the shortest. {}.",
        places.join("; "),
        sweep.fleet(),
        capitalised(&sweep.with(first, Some(axis), &figures)),
    );
    let settings: Vec<&Setting> = groups.iter().take(MOST_COMPARED).map(|group| group[0]).collect();
    let mut finding = Finding::new(FindingKind::Best, &settings, &message);
    for metric in [HIT, P95, MONTHLY] {
        finding = finding.and(metric.path, settings.iter().map(|setting| metric.figure(setting)));
    }
    Some(finding)
}

/// Models differ in what is not simulated, so the bill is all that can be said of them.
fn cheapest(sweep: &Sweep, axis: &SweepAxis, line: &Line) -> Option<Finding> {
    let cost = Metric::cost(line.iter().copied());
    let [least, most] =
        cost.extremes(line.iter().copied()).filter(|[least, most]| cost.differs(least, most))?;
    let (level, mut dearer): (Line, Line) = line.iter().partition(|setting| cost.gap(least, setting) == 0.0);
    dearer.sort_by(|a, b| cost.figure(a).value.total_cmp(&cost.figure(b).value));
    let priced = |setting: &&Setting| format!("{} ({})", axis.phrase(setting), cost.text(setting));
    let mut clause = format!(
        "{} is lowest with {}, and highest with {}.",
        cost.noun,
        list(&level.iter().map(priced).collect::<Vec<_>>()),
        priced(&most)
    );
    if dearer.iter().any(|setting| !cost.differs(least, setting)) {
        let next = priced(&dearer[0]);
        clause += &format!(" The next lowest is {next}, but it takes more trials to be sure of the order.");
    }
    let finding =
        Finding::new(FindingKind::Cheapest, &[least, most], &sweep.with(least, Some(axis), &clause));
    Some(finding.showing(&[cost], &[least, most]))
}

/// The least capacity that refuses nothing. With spillover a refusal is still served, and the bill decides.
fn capacity(sweep: &Sweep, axis: &SweepAxis, line: &Line) -> Option<Finding> {
    if !(axis.is("ptu") || axis.is("tpm")) || line.iter().any(|setting| setting.spilled_share.value > 0.0) {
        return None;
    }
    let short = line.iter().rposition(|setting| setting.throttled_share.value >= TRACE)?;
    let (enough, short) = (line.get(short + 1).copied(), line[short]);
    let refused = format!("{} of requests get a 429", THROTTLED.text(short));
    let clause = match enough {
        Some(enough) => format!(
            "the least capacity tried that refuses {} is {}, for {} a month. With {}, {refused}.",
            if enough.throttled_share.value == 0.0 { "nothing" } else { "under 0.1% of requests" },
            axis.phrase(enough),
            MONTHLY.text(enough),
            axis.phrase(short),
        ),
        None => format!(
            "every capacity tried refuses some requests. Even with {}, {refused}.",
            axis.phrase(short)
        ),
    };
    let settings: Vec<&Setting> = enough.into_iter().chain([short]).collect();
    let finding = Finding::new(FindingKind::Capacity, &settings, &sweep.with(short, Some(axis), &clause));
    Some(finding.showing(&[THROTTLED, MONTHLY], &settings))
}

/// Where the worst-off tenant is far below the total, the setting that serves it best.
fn worst_tenant(sweep: &Sweep, axis: &SweepAxis, lines: &[Line]) -> Option<Finding> {
    let ends = lines.iter().filter_map(|line| WORST_HIT.extremes(line.iter().copied()));
    let [worst, best] = highest(ends, |[worst, best]| WORST_HIT.gap(worst, best))?;
    if !WORST_HIT.differs(worst, best) || WORST_HIT.gap(worst, best) < HIT.gap(worst, best) + 0.05 {
        return None;
    }
    let each = |metric: Metric| list(&[best, worst].map(|setting| metric.text(setting)));
    let clause = format!(
        "the worst-off tenant does best with {}: its hit ratio is {}, against {} with {}. Over all tenants \
         the hit ratios are {}, and the slowest tenant's TTFT p95 is {}.",
        axis.phrase(best),
        WORST_HIT.text(best),
        WORST_HIT.text(worst),
        axis.phrase(worst),
        each(HIT),
        each(SLOWEST_P95),
    );
    let finding =
        Finding::new(FindingKind::WorstTenant, &[best, worst], &sweep.with(best, Some(axis), &clause));
    Some(finding.showing(&[WORST_HIT, HIT, SLOWEST_P95], &[best, worst]).answering(true))
}
