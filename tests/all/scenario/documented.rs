//! The manual's TOML examples run, and its reference is complete.

use std::fs;

use prefixsim::scenario::schema;

use crate::support::Sandbox;

fn page(name: &str) -> String {
    fs::read_to_string(format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap().replace('\r', "")
}

/// A block that opens with `# NAME.toml` is a file for later ones to name; any other is a scenario.
#[test]
fn every_toml_example_runs() {
    for name in ["README.md", "docs/scenarios.md", "docs/catalogue.md"] {
        let (sandbox, page, mut ran) = (Sandbox::new(), page(name), 0);
        for block in page.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
            let first = block.lines().next().unwrap();
            if let Some(file) = first.strip_prefix("# ").filter(|file| file.ends_with(".toml")) {
                sandbox.write(file, block);
            } else {
                sandbox.write("example.toml", block);
                sandbox.run(&["run", "example.toml", "--trials=2", "--no-files"]).exits(0);
                ran += 1;
            }
        }
        assert!(ran > 0, "{name}");
    }
}

#[test]
fn the_reference_names_every_field() {
    let (reference, schema) = (page("docs/scenarios.md"), schema());
    let sections =
        ["Workload", "Fleet", "Deployment", "Gateway", "CacheRules"].map(|name| &schema["definitions"][name]);
    for field in
        sections.into_iter().chain([&schema]).flat_map(|of| of["properties"].as_object().unwrap().keys())
    {
        let named = [format!("`{field}`"), format!("[{field}]")].iter().any(|name| reference.contains(name));
        assert!(named, "{field}");
    }
}

#[test]
fn the_plan_in_the_readme_is_what_the_command_prints() {
    let readme = page("README.md");
    let block = readme.split("```console\n$ prefixsim ").nth(1).unwrap().split("```").next().unwrap();
    let (command, shown) = block.split_once('\n').unwrap();
    let ran = Sandbox::new().run(&command.split(' ').chain(["--no-files"]).collect::<Vec<_>>());
    assert!(ran.stdout.starts_with(shown), "{}", ran.stdout);
}
