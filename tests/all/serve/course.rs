//! The course's words are borne out by the simulation.

use super::{Server, texts};
use crate::support::assert_mentions;

#[test]
fn every_step_has_an_explanation_for_the_outcome_that_is_simulated() {
    let server = Server::new();
    let first = server.run("");
    let steps = texts(&first["course"], "id");
    assert_eq!(steps.len(), 10);
    for step in steps {
        let answer = server.run(&format!("step={step}&round=1"));
        let lesson = &answer["lesson"];
        assert_eq!(answer["current"], lesson["from"], "{step}");
        assert_ne!(lesson["from"], lesson["to"], "{step}");
        for part in ["story", "question", "facts", "because"] {
            let text = lesson[part].as_str().unwrap_or_else(|| panic!("{step} has no `{part}`: {lesson}"));
            assert!(!text.contains('{'), "{step} names an unknown figure: {text}");
        }
        let after = &answer["lines"][0]["readings"][lesson["to"].as_u64().unwrap() as usize]["words"];
        let facts = lesson["facts"].as_str().unwrap();
        assert!(["hit", "p95"].iter().any(|name| facts.contains(after[name].as_str().unwrap())), "{facts}");
    }
}

#[test]
fn a_step_is_a_built_in_experiment_of_which_only_one_control_moves() {
    let server = Server::new();
    let step = server.run("step=hot-calm&buckets=2");
    assert_mentions(step["command"].as_str().unwrap(), &["run bucket-sweep", "fleet.profile=calm"]);
    assert_eq!(step["current"], 1);
    server.refuses("step=hot-calm&fleet=busy", &["no control `fleet`"]);
    server.refuses("step=hot-clam", &["did you mean `hot-calm`"]);
}
