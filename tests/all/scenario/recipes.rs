//! The code to paste. `tests/snippets/run.sh` type-checks and runs what these tests write.

use std::fs;
use std::path::Path;

use prefixsim::catalog::{Kind, Model};
use prefixsim::plan::Recipe;
use prefixsim::scenario::Table;

use crate::support::{assert_mentions, scenario};

fn recipe(text: &str, sets: &[&str]) -> Recipe {
    Recipe::of(&scenario(text, sets).resolve().unwrap().cells[0]).unwrap()
}

fn cases() -> Table {
    include_str!("../../snippets/cases.toml").parse().unwrap()
}

fn of_case(name: &str) -> Recipe {
    recipe(&cases()[name].as_table().unwrap().to_string(), &[])
}

#[test]
fn each_case_has_code_in_both_languages() {
    for name in cases().keys() {
        let (folder, recipe) =
            (Path::new(env!("CARGO_TARGET_TMPDIR")).join("recipes").join(name), of_case(name));
        assert!(recipe.python.contains("\ndef ask") && recipe.typescript.contains(" function ask"), "{name}");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("prompt_cache.py"), recipe.python).unwrap();
        fs::write(folder.join("prompt_cache.ts"), recipe.typescript).unwrap();
    }
}

#[test]
fn only_a_plan_for_openai_calls_openai() {
    for listing in Kind::Model.built_in() {
        for provider in Model::open(&listing.name, None).unwrap().providers {
            let retention = Model::load(&listing.name, provider).unwrap().default_retention;
            let text = format!(
                "model = '{}'\nprovider = '{provider}'\nretention = '{retention}'\n\
                 workload = {{ rpm = 1, prefix_tokens = 9000 }}",
                listing.name
            );
            let Recipe { python, typescript } = recipe(&text, &[]);
            for code in [python, typescript] {
                assert_eq!(code.contains(" OpenAI()"), provider.name() == "openai", "{text}");
                assert_eq!(code.contains("AZURE_OPENAI_DEPLOYMENT"), provider.name() == "azure", "{text}");
            }
        }
    }
}

#[test]
fn workloads_with_korean_or_alike_names_get_distinct_keys_and_comments() {
    let python = of_case("names").python;
    let keys: std::collections::BTreeSet<_> =
        python.lines().filter(|line| line.contains("prompt_cache_key")).collect();
    assert_eq!(keys.len(), 5, "{python}");
    assert_mentions(&python, &["# For the workload \"고객상담\".", "# For the workload \"야간 배치 요약\"."]);
}

#[test]
fn a_log_keeps_its_own_keys() {
    let mut logged = scenario("model = 'gpt-4o'\nworkload.trace = 'log'", &["duration=1h"]);
    logged.provide_trace("log", Default::default());
    let recipe = Recipe::of(&logged.resolve().unwrap().cells[0]).unwrap();
    assert_mentions(&recipe.python, &["key: str", "prompt_cache_key=key,"]);
}
