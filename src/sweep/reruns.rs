//! Cells run again with one thing changed, for figures that their own run cannot give.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Progress, batches, run_cell};
use crate::result::{Cell, OtherAnswer};
use crate::scenario::{Config, OpenQuestion, Study};
use crate::units::Limit;
use crate::{Error, Result};

/// Refusals and spillover change the load, so the PTUs to buy come from the same traffic with no limit.
pub(super) fn size_without_limit(study: &Study, cells: &mut [Cell], progress: &Progress) -> Result<()> {
    let mut sized = FxHashMap::default();
    for (config, cell) in
        study.cells.iter().zip(cells).filter(|(config, _)| config.deployment.ptu != Limit::None)
    {
        let mut unlimited =
            Config { settings: Default::default(), trials: batches(config), ..config.clone() };
        (unlimited.deployment.ptu, unlimited.deployment.spillover) = (Limit::None, false);
        unlimited.settle();
        let traces: Vec<_> = config.loads.iter().map(|load| load.trace.as_ref().map(Arc::as_ptr)).collect();
        cell.ptu_to_buy = match sized.entry((serde_json::to_string(&unlimited).map_err(Error::new)?, traces))
        {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => *new.insert(run_cell(&unlimited, progress)?.ptu_to_buy),
        };
    }
    Ok(())
}

/// Runs cells again with the other answer to each open question, on the same traffic.
pub(super) fn other_answers(study: &Study, progress: &Progress) -> Result<Vec<OtherAnswer>> {
    let run = |(cell, question, other): &(usize, OpenQuestion, Config)| {
        let Config { trials, duration, slots, .. } = study.cells[*cell];
        let other = run_cell(&Config { trials, duration, slots, ..other.clone() }, progress)?;
        Ok(OtherAnswer {
            cell: *cell,
            path: question.path.to_owned(),
            question: question.question.clone(),
            answers: question.answers.map(str::to_owned),
            hit_ratio: other.figures.hit_ratio,
            usd_per_month: other.usd_per_month,
            ptu_needed: other.ptu_needed,
        })
    };
    study.other_answers.par_iter().map(run).collect()
}
