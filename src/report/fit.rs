//! The report of `fit`.
