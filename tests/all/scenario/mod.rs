//! Scenario, model and fleet files: good, bad, and as people save them.

mod catalogue;
mod documented;
mod mistakes;
mod mutated;
mod providers;
mod recipes;
mod stored;
mod vendors;

/// Line 4 is the duration, and line 8 the rate.
pub(crate) const SMALL: &str = r#"name = "small"
model = "gpt-5.2"
retention = "in_memory"
duration = "30m"
trials = 2

[[workload]]
rpm = 30
prefix_tokens = 6600
buckets = 3
"#;
