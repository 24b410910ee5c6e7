//! A workload from a scenario's table and back, and what its fields may not be.

use toml::Table;

use super::{Compact, Curve, KeyStrategy, MAX_TURNS, Volatile, Workload};
use crate::catalog::defaults;
use crate::document::{self, within};
use crate::units::{Auto, Limit, Time};
use crate::{Error, Result};

const MAX_TOKENS: u32 = 100_000_000;
const MAX_POPULATION: u32 = 10_000_000;

/// Fields that only a generated workload has, and only a traced one.
const GENERATED: [&str; 26] = [
    "blocks_per_turn",
    "rpm",
    "peak_rpm",
    "arrivals",
    "end",
    "every",
    "curve",
    "spike",
    "prefix",
    "prefixes",
    "prefix_skew",
    "tenants",
    "tenant_skew",
    "tenant_tokens",
    "document_tokens",
    "suffix_tokens",
    "output_tokens",
    "reasoning_share",
    "turns",
    "think_time",
    "compact",
    "fan_out",
    "prime",
    "volatile",
    "rollout",
    "start",
];
const TRACED: [&str; 3] = ["block_tokens", "columns", "copies"];

impl Curve {
    fn mean_over_peak(&self) -> f64 {
        let peak = self.levels.iter().copied().fold(0.0, f64::max);
        self.levels.iter().sum::<f64>() / self.levels.len() as f64 / peak
    }
}

impl Workload {
    /// Reads and checks the workload that is number `index` of its scenario.
    pub(in crate::scenario) fn read(written: &Table, index: usize) -> Result<Self> {
        let mut table = defaults().section("workload").values(written);
        table.entry("name").or_insert_with(|| format!("workload-{}", index + 1).into());
        let mut workload: Self = document::read(table, "")?;

        if let Some(field) = workload.foreign_fields().iter().find(|field| written.contains_key(**field)) {
            return Err(match workload.trace {
                Some(_) => {
                    Error::field(field, format!("`{field}` contradicts `trace`, which gives the traffic"))
                        .help("remove one of them; `copies` multiplies a trace's traffic")
                }
                None => Error::field(field, format!("`{field}` needs a `trace`")),
            });
        }
        let rate = if workload.peak_rpm.is_some() { "peak_rpm" } else { "rpm" };
        if workload.peak_rpm.is_some() && written.contains_key("rpm") {
            return Err(Error::field(rate, "`peak_rpm` contradicts `rpm`")
                .help("give the peak or the mean; the `curve` gives the other"));
        }
        if let Some(field) = [rate, "prefix_tokens"].iter().find(|field| !written.contains_key(**field))
            && workload.trace.is_none()
        {
            return Err(Error::field(field, "is missing")
                .help("a workload needs `rpm` and `prefix_tokens`, or a `trace`"));
        }
        workload.key = Some(workload.key());
        if workload.key() == KeyStrategy::Bucket {
            workload.buckets.get_or_insert(Auto::Auto);
        }
        workload.check_ranges()?;
        workload.check_together()?;
        if let Some(peak) = workload.peak_rpm {
            workload.rpm = peak * workload.curve.get().map_or(1.0, Curve::mean_over_peak);
        }
        Ok(workload)
    }

    /// As a scenario would write it, with every default.
    pub(in crate::scenario) fn write(&self) -> Table {
        let mut table = document::write(self);
        table.retain(|field, _| !self.foreign_fields().contains(&field));
        if self.peak_rpm.is_some() {
            table.remove("rpm");
        }
        table
    }

    fn foreign_fields(&self) -> &'static [&'static str] {
        if self.trace.is_some() { &GENERATED } else { &TRACED }
    }

    fn check_ranges(&self) -> Result<()> {
        within("rpm", self.rpm, 0.0..=1e7)?;
        within("peak_rpm", self.peak_rpm.unwrap_or(0.0), 0.0..=1e7)?;
        within("prefix_tokens", self.prefix_tokens.unwrap_or(0), 0..=MAX_TOKENS)?;
        within("tenant_tokens", self.tenant_tokens, 0..=MAX_TOKENS)?;
        within("max_tokens", self.max_tokens.get().copied().unwrap_or(1), 1..=MAX_TOKENS)?;
        within("prefixes", self.prefixes, 1..=MAX_POPULATION)?;
        within("tenants", self.tenants, 1..=MAX_POPULATION)?;
        within(
            "buckets",
            self.buckets.and_then(|count| count.get().copied()).unwrap_or(1),
            1..=1_000_000_000,
        )?;
        within("prefix_skew", self.prefix_skew, 0.0..=10.0)?;
        within("tenant_skew", self.tenant_skew, 0.0..=10.0)?;
        within("reasoning_share", self.reasoning_share, 0.0..=1.0)?;
        within("turns", self.turns.mean(), 0.5..=MAX_TURNS.into())?;
        within("fan_out", self.fan_out, 1..=100_000)?;
        within("block_tokens", self.block_tokens, 1..=1_000_000)?;
        within("copies", self.scale, 0.001..=1000.0)?;
        if let Some(measured) = &self.measured {
            within("measured.hit_ratio", measured.hit_ratio.unwrap_or(0.0), 0.0..=1.0)?;
            let latencies =
                [measured.ttft_p50_s, measured.ttft_p95_s, measured.total_p50_s, measured.total_p95_s];
            latencies
                .into_iter()
                .flatten()
                .try_for_each(|seconds| within("measured", seconds, 1e-6..=1e6))?;
        }
        let periods = Time::MINUTE..=Time::DAY * 366;
        self.every.get().map_or(Ok(()), |&every| within("every", every, periods.clone()))?;
        self.spike.get().map_or(Ok(()), |spike| within("spike.factor", spike.factor, 0.0..=1e6))?;
        if let Some(keep_alive) = self.keep_alive.get() {
            within("keep_alive.every", keep_alive.every, Time::SECOND..=Time::DAY)?;
            within("keep_alive.for", keep_alive.patience, keep_alive.every..=Time::DAY * 366)?;
        }
        if let Some(Curve { period, levels }) = self.curve.get() {
            within("curve.period", *period, periods)?;
            levels.iter().try_for_each(|&level| within("curve.levels", level, 0.0..=1e9))?;
            if levels.iter().all(|&level| level == 0.0) || levels.len() as f64 > period.secs() {
                return Err(Error::field(
                    "curve.levels",
                    "needs a level above 0, and at most one level a second",
                ));
            }
        }
        Ok(())
    }

    fn check_together(&self) -> Result<()> {
        let refuse = |field: &str, message: String, help: &str| Err(Error::field(field, message).help(help));
        let (key, end, prefix) = (self.key(), self.end.or_never(), self.prefix_tokens.unwrap_or(0));
        if self.name.is_empty() || self.name.contains('.') {
            return refuse(
                "name",
                "must not be empty or hold a dot".into(),
                "paths use it: workload.NAME.FIELD",
            );
        }
        if end <= self.start {
            return refuse(
                "end",
                format!("`end` ({end}) is not after `start` ({})", self.start),
                "move one of them",
            );
        }
        if self.every.get().is_some_and(|&every| end - self.start > every) {
            let message = format!("`every` is shorter than the span from `start` to `end` ({end})");
            return refuse("every", message, "set `end` to when the first batch stops");
        }
        if key == KeyStrategy::Logged && self.trace.is_none() {
            return refuse(
                "key",
                "`key = \"logged\"` needs a `trace`".into(),
                "choose another key, or name a log",
            );
        }
        if key == KeyStrategy::Tenant && self.trace.is_some() {
            return refuse(
                "key",
                "`key = \"tenant\"` contradicts `trace`, which has no tenants".into(),
                "try \"logged\"",
            );
        }
        if key == KeyStrategy::Request && self.keep_alive != Limit::None {
            let message =
                "`keep_alive` contradicts `key = \"request\"`: no request would use the key that it warms";
            return refuse("keep_alive", message.into(), "use a stable key, or no pings");
        }
        if self.prime && self.fan_out == 1 {
            return refuse(
                "prime",
                "`prime` needs a `fan_out` above 1".into(),
                "set `fan_out`, or remove `prime`",
            );
        }
        if let Some(Volatile { at, .. }) = self.volatile.get().filter(|volatile| volatile.at > prefix) {
            let message = format!("`volatile.at` ({at}) lies beyond `prefix_tokens` ({prefix})");
            return refuse("volatile.at", message, "text after the shared prefix is never shared anyway");
        }
        if let Some(Compact { at, to }) = self.compact.get()
            && self.shared_tokens().saturating_add(*to) >= *at
        {
            let message = format!(
                "`compact.to` ({to}) and `prefix_tokens` ({prefix}) already fill `compact.at` ({at})"
            );
            return refuse("compact", message, "shorten the summary, or compact later");
        }
        Ok(())
    }
}
