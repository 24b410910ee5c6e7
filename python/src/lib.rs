//! The native half of the Python package. `prefixsim/_native.pyi` has its types.

mod call;
mod commands;
mod input;
mod outcome;
mod study;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::commands::{check, fit, plan, replay};
    #[pymodule_export]
    use crate::outcome::Outcome;
    #[pymodule_export]
    use crate::study::{Study, answer};

    /// The version, and a fingerprint of the source.
    #[pymodule_export]
    const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_HASH"));
}
