//! The values that scenarios are written in.

mod time;

pub use time::Time;
