use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path};

use prefixsim::report::{Report, default_dir};
use proptest::prelude::*;

fn report(files: &[(&str, &str)]) -> Report {
    Report {
        files: files.iter().map(|&(name, text)| (name.into(), text.into())).collect(),
        ..Report::default()
    }
}

fn contents(dir: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(dir).unwrap().map(Result::unwrap);
    entries
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap_or_default()))
        .collect()
}

#[test]
fn a_later_report_replaces_the_earlier_and_nothing_else() {
    let dir = tempfile::tempdir().unwrap();
    report(&[("a.csv", "old"), ("stale.svg", "old"), ("edited.svg", "old")]).write(dir.path()).unwrap();
    fs::write(dir.path().join("notes.txt"), "mine").unwrap();
    fs::write(dir.path().join("edited.svg"), "mine").unwrap();
    fs::copy(dir.path().join("stale.svg"), dir.path().join("kept.svg")).unwrap();

    let written = report(&[("a.csv", "new")]).write(dir.path()).unwrap();
    assert!(written.contains(&dir.path().join("a.csv")));
    let found = contents(dir.path());
    for (name, text) in [("a.csv", "new"), ("notes.txt", "mine"), ("edited.svg", "mine"), ("kept.svg", "old")]
    {
        assert_eq!(found[name], text.as_bytes(), "{name}");
    }
    assert!(!found.contains_key("stale.svg"));
    assert_eq!(found.keys().filter(|name| name.starts_with('.')).count(), 1, "only the manifest is hidden");
}

#[test]
fn someone_elses_file_stops_the_whole_write() {
    let dir = tempfile::tempdir().unwrap();
    report(&[("a.csv", "old")]).write(dir.path()).unwrap();
    fs::write(dir.path().join("b.csv"), "mine").unwrap();
    let before = contents(dir.path());
    let error = report(&[("a.csv", "new"), ("b.csv", "new")]).write(dir.path()).unwrap_err().to_string();
    assert!(error.contains("b.csv") && error.contains("--out"), "{error}");
    assert_eq!(contents(dir.path()), before);
}

#[test]
fn a_file_that_cannot_be_written_leaves_the_earlier_output_whole() {
    let dir = tempfile::tempdir().unwrap();
    report(&[("a.csv", "old")]).write(dir.path()).unwrap();
    let before = contents(dir.path());
    for unwritable in ["x".repeat(5000), "../outside.csv".into()] {
        report(&[("a.csv", "new"), (&unwritable, "new")]).write(dir.path()).unwrap_err();
        assert_eq!(contents(dir.path()), before);
    }
}

#[test]
fn a_manifest_cannot_point_outside_its_folder() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("out");
    report(&[("a.csv", "same")]).write(&dir).unwrap();
    fs::write(parent.path().join("a.csv"), "same").unwrap();
    let manifest = dir.join(".prefixsim-files");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap().replace("a.csv", "../a.csv")).unwrap();
    report(&[]).write(&dir).unwrap();
    assert!(parent.path().join("a.csv").exists());
}

#[cfg(feature = "charts")]
#[test]
fn a_chart_from_a_checkout_is_replaced() {
    let dir = tempfile::tempdir().unwrap();
    let mut report = Report::of_run(&super::made_up::bucket_sweep());
    report.charts.truncate(1);
    fs::write(dir.path().join("hit-vs-tail.png"), report.charts[0].png()).unwrap();
    fs::write(dir.path().join("hit-vs-tail.svg"), report.charts[0].svg()).unwrap();
    report.charts[0].title = "Another title".into();
    report.write(dir.path()).unwrap();
    assert_eq!(contents(dir.path())["hit-vs-tail.png"], report.charts[0].png());
}

#[test]
fn names_become_one_folder_in_output() {
    let cases = [
        ("bucket-sweep", "bucket-sweep"),
        ("../x", "x"),
        ("</script>", "script"),
        ("고객 지원", "고객-지원"),
    ];
    for (name, folder) in
        cases.into_iter().chain([("gpt-5.2", "gpt-5.2"), ("..", "unnamed"), ("/etc/x", "etc-x")])
    {
        assert_eq!(default_dir(name), Path::new("output").join(folder));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_name_leaves_output(name in "[./\\\\:a 한\n-]{0,200}") {
        let dir = default_dir(&name);
        let parts: Vec<Component> = dir.components().collect();
        prop_assert!(matches!(parts[..], [_, Component::Normal(folder)] if folder.len() < 255), "{dir:?}");
    }
}
