//! Models, providers and fleets: the files in `models/`, or users' own.
//!
//! ```
//! use prefixsim::catalog::{Model, Provider};
//!
//! let model = Model::load("gpt-5.2", Provider::Azure)?;
//! assert_eq!(model.retentions, ["in_memory", "24h"]);
//! # Ok::<(), prefixsim::Error>(())
//! ```

mod built_in;
mod cache;
mod deployment;
mod file;
mod fleet;
mod hosting;
mod model;
mod price;
mod provider;
mod ptu;

pub use built_in::{Kind, Listing, built_in_name};
pub(crate) use built_in::{is_path, template};
pub use cache::CacheRules;
pub use deployment::{Billing, Deployment, DeploymentType, Residency, Tier, Zone};
pub(crate) use file::{Sourced, defaults};
pub(crate) use fleet::Profile;
pub use fleet::{Episode, Fleet, MeasuredFleet, Overflow};
pub use model::{Model, Policy, RetentionFault};
pub use price::{LongPrice, Price, Rates};
pub use provider::{Api, Provider, RateLimits, Routing};
pub use ptu::{Ptu, PtuMatching};
