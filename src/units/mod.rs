//! The values that scenarios are written in.

mod choice;
pub mod format;
mod quantity;
mod seed;
mod spelling;
mod time;

pub(crate) use choice::choice;
pub use quantity::{Amount, Quantity};
pub(crate) use seed::{Draw, Seed};
pub use spelling::{Auto, Limit, Slots, Speed};
pub use time::Time;
