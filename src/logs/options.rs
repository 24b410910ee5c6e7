//! How to read a log.

use std::collections::BTreeMap;

/// The size of a block in a Mooncake trace.
pub(super) const DEFAULT_BLOCK_TOKENS: u32 = 512;

/// How to read a log. Start from the default, as more options may come.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReadOptions {
    /// Headers for fields, where the log's own names are not recognised: `input` to `Tokens In`.
    pub columns: BTreeMap<String, String>,
    /// The size of a block, where the log has block ids. Left at 512, a format's own size applies.
    pub block_tokens: u32,
    /// Columns, tags or fields to group by. Their text may be shown, even if it is confidential.
    pub by: Vec<String>,
    /// Leave out requests before this date or time, or more than this long before the log's end.
    pub since: Option<String>,
    /// Leave out requests from this date or time on.
    pub until: Option<String>,
    /// The zone of times that state none, such as `Europe/Berlin` or `+09:00`; otherwise UTC.
    pub time_zone: Option<String>,
    /// Count the rows that cannot be read, and go on.
    pub skip_broken_rows: bool,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            columns: BTreeMap::new(),
            block_tokens: DEFAULT_BLOCK_TOKENS,
            by: Vec::new(),
            since: None,
            until: None,
            time_zone: None,
            skip_broken_rows: false,
        }
    }
}

impl ReadOptions {
    /// Whether a scenario's workload can state them all: it has only `columns` and `block_tokens`.
    pub fn fits_a_scenario(&self) -> bool {
        *self == Self { columns: self.columns.clone(), block_tokens: self.block_tokens, ..Self::default() }
    }
}
