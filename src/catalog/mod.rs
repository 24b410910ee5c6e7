//! Models and fleets: the files in `models/`, or users' own.
//!
//! ```
//! use prefixsim::catalog::{Model, Provider};
//!
//! let model = Model::load("gpt-5.2", Provider::Azure)?;
//! assert_eq!(model.retentions, ["in_memory", "24h"]);
//! # Ok::<(), prefixsim::Error>(())
//! ```

mod deployment;
mod file;
mod fleet;
mod model;

pub use deployment::{Billing, Deployment, DeploymentType, Provider, Residency};
pub use file::{Kind, Listing};
pub(crate) use file::{Sourced, defaults, is_path};
pub(crate) use fleet::Profile;
pub use fleet::{Episode, Fleet, Overflow};
pub use model::{CacheRules, Model, Policy, Price, Ptu, RetentionFault};
