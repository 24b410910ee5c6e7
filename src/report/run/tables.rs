//! A run's tables.

use super::breakdowns;
use super::metric::{
    CEILING, HIT, MONTHLY, Metric, P50, P95, P99, PER_1K, SLOWEST_P95, THROTTLED, TRACE, WORST_HIT,
};
use super::sweep::{Setting, Sweep};
use crate::report::format::Unit;
use crate::report::{Column, Table, TableEntry, reuse};
use crate::result::{Figure, Figures, FleetRange, OnFleet, Percentile, PtuToBuy, RunResult};

pub(super) fn of(result: &RunResult, sweep: &Sweep) -> Vec<Table> {
    let mut tables: Vec<Table> =
        [Some(results(sweep)), workloads(sweep), capacity(sweep)].into_iter().flatten().collect();
    let shapes = breakdowns::shapes(sweep);
    tables.extend(reuse::tables(
        &shapes.iter().map(|(name, shape)| (name.as_str(), *shape)).collect::<Vec<_>>(),
    ));
    match &result.fleet_ranges[..] {
        [only] if sweep.axes.is_empty() => tables.push(reuse::range_table(only)),
        ranges => tables.extend(fleet_ranges(sweep, ranges)),
    }
    tables.extend([Some(detail(sweep)), unprovisioned(sweep)].into_iter().flatten());
    tables
}

/// For each cell of a sweep, how far the measured fleets differ.
fn fleet_ranges(sweep: &Sweep, ranges: &[FleetRange]) -> Option<Table> {
    let range = |setting: &Setting| ranges.iter().find(|range| range.cell == setting.index);
    let mut table = Builder::new(
        "Range over the measured fleets",
        sweep,
        sweep.settings.iter().filter(|setting| range(setting).is_some()),
    );
    let mut column = |title: &str, unit: Unit, figure: fn(&OnFleet) -> f64| {
        table.column(title, |setting| {
            range(setting)?.span(figure).map(|(low, high)| unit.range(low, high).into())
        });
        table.column(&format!("{title}, through a gateway"), |setting| {
            Some(unit.format(figure(range(setting)?.gateways().next()?)).into())
        });
    };
    column("hit ratio", Unit::Share, |on| on.hit_ratio.value);
    column("TTFT p95", Unit::Seconds, |on| on.ttft_p95_s.value);
    column("cost a month", Unit::Usd, |on| on.usd_per_month.value);
    Some(table.table).filter(|table| !table.rows.is_empty())
}

/// A table that grows by columns, with a row for each setting given.
struct Builder<'a> {
    settings: Vec<&'a Setting<'a>>,
    table: Table,
}

impl<'a> Builder<'a> {
    /// Starts with the settings.
    fn new(title: &str, sweep: &Sweep, settings: impl IntoIterator<Item = &'a Setting<'a>>) -> Self {
        let (axes, settings): (_, Vec<&Setting>) = (&sweep.axes, settings.into_iter().collect());
        let columns = axes.iter().map(|axis| Column::text(&axis.name)).collect();
        let rows = settings
            .iter()
            .map(|setting| axes.iter().map(|axis| axis.label(setting).into()).collect())
            .collect();
        Self { settings, table: Table { title: title.into(), columns, rows, ..Table::default() } }
    }

    fn any(&self, test: impl Fn(&Setting) -> bool) -> bool {
        self.settings.iter().any(|setting| test(setting))
    }

    fn push(&mut self, column: Column, entries: impl IntoIterator<Item = TableEntry>) {
        self.table.columns.push(column);
        self.table.rows.iter_mut().zip(entries).for_each(|(row, entry)| row.push(entry));
    }

    /// Adds a column, unless no row has anything for it.
    fn column(&mut self, title: &str, entry: impl Fn(&Setting) -> Option<TableEntry>) {
        let entries: Vec<Option<TableEntry>> = self.settings.iter().map(|setting| entry(setting)).collect();
        if entries.iter().any(Option::is_some) {
            self.push(Column::figures(title), entries.into_iter().map(|entry| entry.unwrap_or("-".into())));
        }
    }

    fn metric(&mut self, title: &str, metric: Metric) {
        self.column(title, |setting| {
            metric.of(setting).map(|figure| TableEntry::figure(figure, metric.unit))
        });
    }

    /// Adds a share, unless it is nothing in every row.
    fn share(&mut self, title: &str, share: impl Fn(&Setting) -> Figure) {
        if self.any(|setting| share(setting).value >= TRACE) {
            let is_known = |setting: &Setting| setting.requests > 0 || share(setting).value > 0.0;
            self.column(title, |setting| {
                is_known(setting).then(|| TableEntry::figure(share(setting), Unit::Share))
            });
        }
    }
}

fn results(sweep: &Sweep) -> Table {
    let mut table = Builder::new("", sweep, &sweep.settings);
    for (title, metric) in [("hit ratio", HIT), ("TTFT p50", P50), ("p95", P95), ("p99", P99)] {
        table.column(title, |setting| match metric.of(setting) {
            Some(figure) => Some(TableEntry::figure(figure, metric.unit)),
            // The reason is given once in a row.
            None if metric == if setting.requests == 0 { HIT } else { P95 } => Some(setting.absence().into()),
            None => Some("-".into()),
        });
    }
    if table.any(|setting| setting.overflow_share.value >= 0.01) {
        table.share("overflowed", |setting| setting.overflow_share);
    }
    table.share("got a 429", |setting| THROTTLED.figure(setting));
    table.metric("worst tenant's hit ratio", WORST_HIT);
    table.metric("slowest tenant's p95", SLOWEST_P95);
    if Metric::cost(&sweep.settings) == PER_1K {
        table.metric("cost of 1,000 requests", PER_1K);
    }
    table.metric("cost a month", MONTHLY);
    let first = sweep.settings.first().map(|setting| setting.cell.rule_of_thumb.recommended_buckets);
    if sweep.axes.iter().any(|axis| axis.is("rpm"))
        && table.any(|setting| Some(setting.cell.rule_of_thumb.recommended_buckets) != first)
    {
        table.column("buckets by rule of thumb", |setting| {
            let rule = Some(setting.cell.rule_of_thumb).filter(|rule| rule.prefix_rpm > 0.0)?;
            Some(Unit::Number.range(rule.minimum_buckets.into(), rule.recommended_buckets.into()).into())
        });
    }
    let mut note =
        "The hit ratio is the share of input tokens that were cached. TTFT is the time to the first token."
            .to_owned();
    if table.any(|setting| setting.overflow_share.value >= 0.01) {
        note += " A request overflows to another machine when its key or its machine is too busy.";
    }
    Table { note, ..table.table }
}

fn capacity(sweep: &Sweep) -> Option<Table> {
    let mut table = Builder::new("Capacity", sweep, &sweep.settings);
    if !table.any(|setting| setting.cell.utilisation.is_some()) {
        return None;
    }
    table.column("in use", |setting| Some(TableEntry::figure(setting.cell.utilisation?, Unit::Share)));
    table.share("spilled", |setting| setting.spilled_share);
    table.share("failed", |setting| setting.failed_share);
    if table.any(|setting| setting.cell.setup.ptu.is_some()) {
        table.column("PTUs paid", |setting| Some(Unit::Number.format(setting.cell.setup.ptu? as f64).into()));
        ptus(&mut table);
        no_cache(&mut table);
    }
    Some(table.table)
}

/// What the same traffic would need without a cache or on provisioned capacity.
fn unprovisioned(sweep: &Sweep) -> Option<Table> {
    let mut table = Builder::new("Cost and capacity", sweep, &sweep.settings);
    if table.any(|setting| setting.cell.setup.ptu.is_some()) {
        return None;
    }
    table.metric("cost of 1,000 requests", PER_1K);
    table.metric("cost a month", MONTHLY);
    no_cache(&mut table);
    ptus(&mut table);
    Some(Table { page_only: true, ..table.table })
}

fn ptus(table: &mut Builder) {
    let to_buy = |setting: &Setting, size: fn(PtuToBuy) -> u64| {
        Some(Unit::Number.format(size(setting.cell.ptu_to_buy?) as f64).into())
    };
    table.table.note =
        "The PTUs for the peak, and for the peak with a cold cache, let all but a few requests in with no \
                        429: 99%, unless the scenario sets `peak_percentile`."
            .into();
    table.column("PTUs for mean load", |setting| {
        Some(TableEntry::figure(setting.cell.ptu_needed?, Unit::Number))
    });
    table.column("PTUs for peak", |setting| to_buy(setting, |ptu| ptu.peak));
    table.column("PTUs for cold cache", |setting| to_buy(setting, |ptu| ptu.cold_cache));
}

fn no_cache(table: &mut Builder) {
    table.column("cost a month with no cache", |setting| {
        Some(TableEntry::figure(setting.cell.usd_per_month_no_cache, Unit::Usd))
    });
}

fn workloads(sweep: &Sweep) -> Option<Table> {
    let rows = sweep
        .settings
        .iter()
        .flat_map(|setting| setting.cell.workloads.iter().map(move |workload| (setting, workload)));
    let rows: Vec<_> = rows.collect();
    rows.first()?;
    let mut table = Builder::new("By workload", sweep, rows.iter().map(|row| row.0));
    table.push(Column::text("workload"), rows.iter().map(|row| row.1.name.as_str().into()));
    let mut column = |title: &str, unit: Unit, figure: fn(&Figures) -> Figure| {
        let entries = rows.iter().map(|(setting, workload)| match workload.figures.requests {
            0 => "-".into(),
            _ if unit == Unit::Seconds && setting.cell.saturated => "-".into(),
            _ => TableEntry::figure(figure(&workload.figures), unit),
        });
        table.push(Column::figures(title), entries);
    };
    column("RPM", Unit::Number, |figures| figures.rpm);
    column("hit ratio", Unit::Share, |figures| figures.hit_ratio);
    column("TTFT p50", Unit::Seconds, |figures| figures.ttft_s.p50.figure);
    column("p95", Unit::Seconds, |figures| figures.ttft_s.p95.figure);
    column("p99", Unit::Seconds, |figures| figures.ttft_s.p99.figure);
    if THROTTLED.shows_in(sweep) {
        column("got a 429", Unit::Share, |figures| figures.throttled_share);
    }
    column("cost of 1,000 requests", Unit::Usd, |figures| figures.usd_per_1k_requests);
    Some(table.table)
}

fn detail(sweep: &Sweep) -> Table {
    let mut table = Builder::new("More figures", sweep, &sweep.settings);
    let latency = |setting: &Setting, of: Percentile| {
        setting.is_timed().then(|| TableEntry::figure(of.figure, Unit::Seconds))
    };
    table.column("RPM", |setting| Some(Unit::Number.format(setting.rpm.value).into()));
    table.share("requests with a hit", |setting| setting.request_hit_ratio);
    table.metric("perfect cache", CEILING);
    table.column("queue wait p95", |setting| latency(setting, setting.wait_s.p95));
    table.column("whole answer p95", |setting| latency(setting, setting.total_s.p95));
    table.column("TTFT p95 of one run", |setting| {
        let Percentile { trial_low, trial_high, .. } = setting.ttft_s.p95;
        (setting.is_timed() && setting.cell.trials > 1)
            .then(|| Unit::Seconds.range(trial_low, trial_high).into())
    });

    let note = "Small print is the 95% interval. A perfect cache is one instant machine that ignores \
                keys and forgets nothing. Nine single runs in ten fall in the range of one run.";
    Table { note: note.into(), page_only: true, ..table.table }
}
