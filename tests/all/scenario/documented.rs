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
fn the_commands_of_the_readme_and_the_guide_print_what_is_shown() {
    for (name, commands) in [("README.md", 1), ("docs/guide.md", 5)] {
        let (sandbox, text) = (Sandbox::new(), page(name));
        for file in ["support.toml", "main.jsonl", "change.jsonl"] {
            sandbox.write(file, page(&format!("docs/guide/{file}")));
        }
        let blocks: Vec<&str> = text.split("```console\n$ prefixsim ").skip(1).collect();
        assert_eq!(blocks.len(), commands, "{name}");
        for block in blocks {
            let (command, shown) = block.split("```").next().unwrap().split_once('\n').unwrap();
            let ran = sandbox.run(&command.split(' ').collect::<Vec<_>>());
            let ran = ran.exits(i32::from(command.starts_with("check")));
            assert!(ran.stdout.starts_with(shown), "{command} printed:\n{}", ran.stdout);
        }
    }
}
