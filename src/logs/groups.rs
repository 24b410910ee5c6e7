//! The labels that requests can be grouped by: app, team, tag, release, deployment and the like.

/// The label columns of a log, and each combination of their values that a request has.
///
/// They are safe to show: a column has its own values only if it is a known kind of label, or the user
/// named it.
#[derive(Debug, Clone, Default)]
pub struct Groups {
    /// Those that the user named come first.
    pub columns: Vec<GroupColumn>,
}

/// One column of labels, or one family of tags: `release:v42` is the value `v42` of `release`.
#[derive(Debug, Clone, Default)]
pub struct GroupColumn {
    /// As the log spells it.
    pub name: String,
    /// Its distinct values.
    pub values: Vec<String>,
    /// The user asked to group by it.
    pub is_chosen: bool,
    /// Its values may be private, so they are `#1`, `#2` and so on, in order of first use.
    pub is_numbered: bool,
    /// For each group, its value, counted from 1; 0 for none.
    pub(super) by_group: Vec<u16>,
}

impl Groups {
    /// How many groups there are. Every [`Request::group`](super::Request::group) is below this.
    pub fn count(&self) -> usize {
        self.columns.iter().map(|column| column.by_group.len()).max().unwrap_or(1)
    }
}

impl GroupColumn {
    /// Which of the values a group has, if it has one.
    pub fn index(&self, group: u32) -> Option<usize> {
        usize::from(*self.by_group.get(group as usize)?).checked_sub(1)
    }

    /// The text of that value.
    pub fn value(&self, group: u32) -> Option<&str> {
        self.index(group).map(|index| self.values[index].as_str())
    }
}
