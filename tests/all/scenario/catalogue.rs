//! The built-in models and fleets, and users' own.

use prefixsim::catalog::{Kind, Model};
use prefixsim::result::Basis;

use super::SMALL;
use crate::support::{Sandbox, assert_mentions, cell, scenario};

fn refusal(text: &str, sets: &[&str]) -> String {
    scenario(text, sets).resolve().unwrap_err().to_string()
}

#[test]
fn every_built_in_value_has_its_basis_source_and_date() {
    let fleets = Kind::Fleet.built_in();
    for (model, fleet) in Kind::Model.built_in().iter().zip(fleets.iter().cycle()) {
        for provider in Model::open(&model.name, None).unwrap().providers {
            let hosted = Model::load(&model.name, provider).unwrap();
            let mut retentions = hosted.retentions.clone();
            retentions
                .retain(|name| !hosted.retention(name).unwrap().explicit || hosted.price.storage.is_some());
            let sets = [
                format!("model={}", model.name),
                format!("provider={provider}"),
                "workload.key=none".to_owned(),
                format!("fleet.profile={}", fleet.name),
                format!("sweep.retention={retentions:?}"),
            ];
            let study = scenario(SMALL, &sets.each_ref().map(String::as_str)).resolve().unwrap();
            assert!(study.assumptions.len() > 20);
            for value in study.assumptions {
                assert!(
                    value.basis != Basis::Set && value.date.is_some() && !value.source.is_empty(),
                    "{value:?}"
                );
            }
        }
    }
}

#[test]
fn retention_may_be_left_out_only_where_the_default_is_long() {
    let unstated = SMALL.replace("retention = \"in_memory\"", "");
    assert_mentions(&refusal(&unstated, &[]), &["retention = \"in_memory\"", "retention = \"24h\""]);
    for (set, default) in [("provider=openai", "24h"), ("model=gpt-5.5", "24h"), ("model=gpt-5.6-sol", "30m")]
    {
        assert_eq!(cell(&unstated, &[set]).setup.retention, default);
    }
}

#[test]
fn a_policy_that_the_model_lacks_is_refused() {
    assert_mentions(
        &refusal(SMALL, &["model=gpt-5.5"]),
        &["test.toml:3", "gpt-5.5 does not offer `in_memory`"],
    );
    assert_mentions(&refusal(SMALL, &["model=gpt-4o", "retention=24h"]), &["gpt-4o does not offer `24h`"]);
}

#[test]
fn extended_retention_needs_a_deployment_that_gives_the_residency() {
    for (kind, residency, allowed) in [
        ("global_standard", "zone", false),
        ("data_zone_standard", "zone", true),
        ("data_zone_provisioned", "region", false),
        ("regional_provisioned", "region", true),
    ] {
        let deployment = format!("deployment={{type='{kind}',cache_residency='{residency}'}}");
        assert!(scenario(SMALL, &[&deployment]).resolve().is_ok(), "in_memory suits every residency");
        assert_eq!(
            scenario(SMALL, &[&deployment, "retention=24h"]).resolve().is_ok(),
            allowed,
            "{deployment}"
        );
    }
    let refusal = refusal(SMALL, &["deployment.cache_residency=region", "retention=24h"]);
    assert_mentions(&refusal, &["`24h`", "cache_residency", "regional_standard"]);
}

#[test]
fn a_mistake_in_a_users_file_points_into_that_file() {
    let sandbox = Sandbox::new();
    sandbox
        .write("s.toml", SMALL)
        .write("mine.toml", "extends = 'calm'\nmachnes = 3")
        .write("loop.toml", "extends = 'loop.toml'");
    let with = |set| sandbox.run(&["run", "s.toml", "--set", set]);
    with("fleet.profile=mine.toml").refuses(&["mine.toml:2", "did you mean `machines`"]);
    with("model=loop.toml").refuses(&["loop.toml:1", "loop"]);
    with("model=absent.toml").refuses(&["absent.toml"]);
}
