//! The caveats of some cells, as a report lists them.

use crate::result::{Caveat, Cell};

/// Each caveat of `cells` once, most serious first.
pub fn of_cells<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<String> {
    Caveat::gather(cells).into_iter().map(|(caveat, _)| caveat.message.clone()).collect()
}
