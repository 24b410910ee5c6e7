//! Tests of `prefixsim serve`.
