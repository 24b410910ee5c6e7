//! The one way to compare settings, which `plan`, `replay` and the explorer share.
//!
//! It lists the settings that a provider offers, decides how much to simulate of each, runs them on
//! common traffic, and ranks them by their paired differences.

mod agreement;
mod candidates;
mod capacity;
mod decision;
mod effort;
mod logged;
mod ranking;
mod runner;
mod search;
mod setting;
mod targets;

pub use agreement::{Agreement, Observation};
pub use effort::refine;
pub use logged::{LoggedSetting, logged_breakpoints, unknown_model};
pub use ranking::{Contrast, SAME_COST, rank};
pub use targets::{Gauge, Shortfall, Targets};

pub(crate) use candidates::Candidates;
pub(crate) use decision::{Allowed, Curve, Decision, billed_like};
pub(crate) use effort::Effort;
pub(crate) use ranking::Cost;
pub(crate) use runner::{Purpose, Run, Runner};
pub(crate) use setting::{Purchase, Setting};
