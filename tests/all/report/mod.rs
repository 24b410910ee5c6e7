//! Tests of `prefixsim::report`.
