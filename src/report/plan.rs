//! The report of `plan`.
