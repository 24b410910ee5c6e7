//! The logged setting against the log, and other settings against it.

use super::result::{Comparison, Gap, ModelReplay, ReplayResult, Sharing};
use crate::Result;
use crate::compare::{self, Agreement, LoggedSetting};
use crate::logs::ModelLog;
use crate::result::{Cell, Latency};
use crate::stats::Percentiles;
use crate::sweep::{self, Progress};
use crate::trace::Trace;

/// A fault in the prompts that is worth this share of the bill outweighs the choice of a setting.
const LARGE_FAULT: f64 = 0.05;

impl ReplayResult {
    /// Adds one model's cells and their comparison, and gives the notes on them.
    pub(super) fn simulate(
        &mut self,
        model: &mut ModelReplay,
        log: &ModelLog,
        setting: LoggedSetting,
        trace: Trace,
        progress: &Progress,
    ) -> Result<Vec<String>> {
        let workload = &setting.config.loads[0].workload;
        let sharing = match workload.prefix_tokens {
            _ if log.shows_prompts() => Sharing::Logged,
            Some(_) => Sharing::Given,
            None if trace.nodes.iter().any(|node| node.shared) => Sharing::Inferred,
            None => Sharing::Unknown,
        };
        let copies = workload.scale;
        let study = setting.study(log, trace)?;
        let mut run = sweep::run(&study, progress)?;
        // With copies, the logged setting comes twice: at the log's rate, then at theirs.
        let (as_logged, ranked_from) = (self.cells.len(), usize::from(copies != 1.0));
        let baseline = as_logged + ranked_from;
        let agreement = Agreement::of(log, &run.cells[0]);
        let has_unsimulated_fault = model.prompt_fault_share > LARGE_FAULT;
        model.comparison = Some(Comparison {
            as_logged,
            gap: gap(model, &run.cells[0]),
            agreement,
            has_unsimulated_fault,
            misses_log: has_unsimulated_fault || agreement.misses() || run.cells[0].saturated,
            sharing,
            copies,
            baseline,
            ranking: compare::rank(&run.cells[ranked_from..]).iter().map(|place| baseline + place).collect(),
        });
        self.cells.extend(run.cells);
        run.assumptions.retain(|new| !self.assumptions.contains(new));
        self.assumptions.extend(run.assumptions);
        Ok(study.notes)
    }
}

fn gap(model: &ModelReplay, cell: &Cell) -> Gap {
    let (observed, simulated) = (&model.observed, &cell.figures);
    let latency = |observed: Option<Percentiles>, simulated: Latency| {
        let observed = observed.filter(|_| !cell.saturated);
        observed.map(|at| (simulated.p50.figure.value - at.p50, simulated.p95.figure.value - at.p95)).unzip()
    };
    let (ttft_p50_s, ttft_p95_s) = latency(observed.ttft_s, simulated.ttft_s);
    let (total_p50_s, total_p95_s) = latency(observed.total_s, simulated.total_s);
    // A log's bill is known only at token prices, and only for the writes that it counts.
    let cost = model.cost.as_ref().filter(|cost| cell.setup.ptu.is_none() && !cost.lacks_writes);
    let usd = cost.and_then(|cost| cost.usd_per_1k_requests);
    Gap {
        hit_ratio: observed.hit_ratio.map(|ratio| simulated.hit_ratio.value - ratio),
        ttft_p50_s,
        ttft_p95_s,
        total_p50_s,
        total_p95_s,
        usd_per_1k_requests: usd.map(|usd| simulated.usd_per_1k_requests.value - usd),
    }
}
