//! Tests of `prefixsim fit`.
