//! How far a run's figures can be trusted.

use super::sweep::Sweep;
use crate::report::format::count;
use crate::result::Caveat;

pub(super) fn of(sweep: &Sweep) -> Vec<String> {
    let scoped = |(caveat, cells): (&Caveat, Vec<usize>)| {
        let first = &sweep.settings[cells[0]];
        // One value of one axis often covers exactly the cells that have the caveat.
        let covering = sweep.axes.iter().find(|axis| {
            let alike =
                sweep.settings.iter().filter(|setting| setting.at[axis.index] == first.at[axis.index]);
            alike.map(|setting| setting.index).eq(cells.iter().copied())
        });
        let scope = match (covering, cells.len()) {
            (_, all) if all == sweep.settings.len() => return caveat.message.clone(),
            (Some(axis), _) => axis.phrase(first),
            (None, 1) => sweep.phrase(first, None),
            (None, all) => {
                format!("{}, and {}", sweep.phrase(first, None), count(all as u64 - 1, "other setting"))
            }
        };
        format!("{} (With {scope}.)", caveat.message)
    };
    let mut caveats: Vec<String> =
        Caveat::gather(sweep.settings.iter().map(|setting| setting.cell)).into_iter().map(scoped).collect();
    if sweep.served().any(|setting| setting.cell.trials > 1) {
        let fleet = sweep.fleet();
        caveats.push(format!("The 95% intervals cover sampling error, and not what is assumed of {fleet}."));
    }
    caveats
}
