//! Tests of `prefixsim plan`.
