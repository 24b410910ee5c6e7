//! A discrete-event simulator of hosted LLM prompt-cache routing.

pub mod check;
mod error;
pub mod logs;
pub mod report;
pub mod result;
mod text;
pub mod trace;
pub mod units;

pub use error::{Error, Result};
