//! From a workload to a recommendation.
