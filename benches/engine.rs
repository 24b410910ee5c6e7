//! Requests a second through the library, for each scenario in this folder that needs no trace.

use criterion::{Criterion, Throughput};
use prefixsim::Scenario;
use prefixsim::sweep::{self, Progress};

fn main() -> prefixsim::Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("run");
    for name in ["sweep", "agents", "hot-key", "many-keys", "many-machines", "uuid-month"] {
        let study =
            Scenario::open(&format!("{}/benches/{name}.toml", env!("CARGO_MANIFEST_DIR")))?.resolve()?;
        group.throughput(Throughput::Elements(study.work() as u64));
        group.bench_function(name, |bencher| bencher.iter(|| sweep::run(&study, &Progress::default())));
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
