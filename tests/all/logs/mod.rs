//! Tests of `prefixsim::logs`.
