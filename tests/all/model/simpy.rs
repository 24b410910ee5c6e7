//! Agreement with an independent SimPy 4.1 model of the bucket sweep.

use crate::support::{assert_near, run};

/// Buckets, hit ratio, overflow share, TTFT p50 and p95, from 100 SimPy trials of `benches/sweep.toml`.
/// The rare trials in which two buckets overload one machine decide p99, so it is left out. So are the
/// latencies of 2 buckets, where SimPy drew such a trial: its p99 there is 4,988 s.
const SIMPY: [(u32, &[f64]); 10] = [
    (1, &[0.9615, 0.5134, 5.258, 17.948]),
    (2, &[0.9616, 0.1701]),
    (3, &[0.9571, 0.0331, 2.114, 10.873]),
    (4, &[0.9595, 0.005, 1.654, 9.366]),
    (8, &[0.9619, 0.0, 1.354, 5.317]),
    (16, &[0.9615, 0.0, 1.276, 3.624]),
    (32, &[0.9597, 0.0, 1.247, 2.528]),
    (64, &[0.9266, 0.0, 1.239, 2.223]),
    (128, &[0.7906, 0.0, 1.249, 2.153]),
    (512, &[0.3565, 0.0, 1.297, 2.148]),
];

#[test]

fn the_bucket_sweep_agrees_with_simpy_within_sampling_error() {
    let result = run(include_str!("../../../benches/sweep.toml"), &["trials=100"]);
    assert_eq!(result.cells.len(), SIMPY.len());
    for (cell, (buckets, simpy)) in result.cells.iter().zip(SIMPY) {
        assert_eq!(cell.settings["workload.buckets"], buckets);
        let (figures, ttft) = (&cell.figures, cell.figures.ttft_s);
        let ours = [figures.hit_ratio, figures.overflow_share, ttft.p50.figure, ttft.p95.figure];
        for (ours, &theirs) in ours.into_iter().zip(simpy) {
            // Both sides err, and 38 figures are compared. SimPy's are rounded to four digits.
            assert_near(ours.value, theirs, 2.5 * (ours.bounds().1 - ours.value) + 1e-4);
        }
    }
}
