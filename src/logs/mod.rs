//! Users' request logs, in any known format, as one compact table for each model.
//!
//! `read` drives four stages:
//!
//! 1. `input` finds the files, decompresses them and cuts them into rows.
//! 2. `batch` parses rows in parallel. It finds their values by name (`formats`, `names`, `paths`,
//!    `row`, `fields`) and makes a `record` of each.
//! 3. `collect` gathers the records in order, joins the lines of agents' `sessions`, and counts each
//!    call once.
//! 4. `finish` settles what only the whole log can tell: the `clock`, the `meaning` of the counts,
//!    and the `grouping` columns.

mod batch;
mod clock;
mod collect;
mod counts;
mod fields;
mod finish;
mod formats;
mod grouping;
mod groups;
mod input;
mod labels;
mod log;
mod meaning;
mod model;
mod names;
mod numbers;
mod options;
mod paths;
mod period;
pub(crate) mod prompts;
mod read;
mod record;
mod request;
mod row;
mod served;
mod sessions;
mod skip;
mod stamp;
mod ticks;
mod zones;

pub use groups::{GroupColumn, Groups};
pub use log::Log;
pub use options::ReadOptions;
pub use request::{CacheWrite, Event, Request};
pub use served::{LogClock, ModelLog};
pub use skip::Skip;
#[cfg(feature = "tokenizer")]
pub(crate) use {input::each_json_row, stamp::parse_time};

pub use crate::catalog::Tier;
