//! Tests of `prefixsim::check`.
