//! A discrete-event simulator of hosted LLM prompt-cache routing.
//!
//! ```
//! let scenario = prefixsim::Scenario::parse(
//!     r#"
//!     model = "gpt-5.2"
//!     retention = "in_memory"
//!     trials = 4
//!     workload = { rpm = 30, prefix_tokens = 6600 }
//!     sweep = { "workload.buckets" = [3, 512] }
//!     "#,
//!     "example",
//! )?;
//! let result = prefixsim::run(&scenario)?;
//! let [few, many] = [0, 1].map(|cell| result.cells[cell].figures.hit_ratio.value);
//! assert!(few > 0.9 && many < 0.5, "too many keys go cold");
//! # Ok::<(), prefixsim::Error>(())
//! ```
//!
//! Data flows one way, and no module imports from a later stage:
//!
//! [`catalog`], [`logs`], [`trace`] → [`scenario`] → [`workload`] → [`engine`] → [`stats`] →
//! [`sweep`] → [`compare`] → [`fit`] → [`check`], [`plan`], [`replay`] → [`report`] →
//! `serve`, `cli`

pub mod catalog;
pub mod check;
#[cfg(feature = "cli")]
pub mod cli;
pub mod compare;
mod document;
pub mod engine;
mod error;
pub mod fit;
pub mod logs;
mod memory;
pub mod plan;
pub mod replay;
pub mod report;
pub mod result;
pub mod scenario;
#[cfg(feature = "server")]
pub mod serve;
pub mod stats;
pub mod sweep;
mod text;
pub mod trace;
pub mod units;
pub mod workload;

pub use error::{Error, Result};
pub use result::RunResult;
pub use scenario::Scenario;

/// Checks a scenario and runs every cell of it, on all cores.
pub fn run(scenario: &Scenario) -> Result<RunResult> {
    sweep::run(&scenario.resolve()?, &sweep::Progress::default())
}
