//! The page opens on `run`'s figures, and its command repeats the figures after any change of control.

use prefixsim::Scenario;
use proptest::prelude::*;
use serde_json::Value;

use super::{Server, control, current, figures, texts};
use crate::support::{Sandbox, scenario, seeded};

/// A server for the scenario, saved as a user's file beside whatever `sandbox` holds.
fn serve(sandbox: Sandbox, scenario: &Scenario) -> Server {
    sandbox.write("mine.toml", toml::to_string(&scenario.to_table()).unwrap());
    Server::start(sandbox, &["mine.toml"])
}

#[track_caller]
fn assert_opens_as_run(server: &Server) {
    let (opening, run) = (server.last(""), server.shell("prefixsim run mine.toml"));
    assert_eq!(figures(current(&opening)), figures(&run["cells"][0]), "{}", server.sandbox.read("mine.toml"));
}

/// Moves each control in turn to another of its stops, and keeps the moves that are taken.
#[track_caller]
fn assert_commands_repeat(server: &Server, choice: usize) {
    let (mut query, mut answer) = (String::new(), server.last(""));
    let mut moved: Vec<String> = Vec::new();
    let next = |answer: &Value, moved: &[String]| {
        let mut controls = answer["controls"].as_array().unwrap().iter();
        let is_new = |control: &&Value| !moved.iter().any(|id| control["id"] == *id);
        controls.find(|control| control["needs"].is_null() && is_new(control)).cloned()
    };
    while let Some(free) = next(&answer, &moved) {
        let id = free["id"].as_str().unwrap();
        moved.push(id.into());
        // The first stops of a slider are the quickest to simulate.
        let most = if free["scale"] == "names" { usize::MAX } else { 3 };
        let mut stops = texts(&free["stops"], "id");
        stops.retain(|stop| free["value"]["id"] != *stop && !stop.is_empty());
        let Some(stop) = stops.get((choice + 7 * moved.len()) % stops.len().clamp(1, most)) else { continue };
        let wider = form_urlencoded::Serializer::new(query.clone()).append_pair(id, stop).finish();
        let reply = server.get(&format!("/api/run?{wider}&round=99"));
        if reply.status != 200 {
            assert!(reply.text().contains("help"), "{wider} is refused with no way out: {}", reply.text());
            continue;
        }
        (query, answer) = (wider, serde_json::from_slice(&reply.body).unwrap());
        assert_eq!(control(&answer, id)["value"]["id"], *stop, "{query}");
        let repeated = server.shell(answer["command"].as_str().unwrap());
        if answer["notes"].to_string().contains("not the rest of this chart") {
            let mut cells = repeated["cells"].as_array().unwrap().iter();
            assert!(cells.any(|cell| figures(cell) == figures(current(&answer))), "{query}");
        } else {
            assert_eq!(repeated, answer["result"], "{query}");
        }
    }
    assert!(query.matches('&').count() >= 2, "{query}");
}

fn experiments(sets: &[&str]) -> impl Iterator<Item = Scenario> {
    let names = Scenario::built_in().into_iter().map(|listing| listing.name);
    names.map(|name| scenario(Scenario::built_in_text(&name).unwrap(), sets))
}

#[test]
fn every_experiment_opens_on_the_figures_of_run() {
    experiments(&["trials=1"]).for_each(|scenario| assert_opens_as_run(&serve(Sandbox::new(), &scenario)));

    // With its own trials too, which the page reaches in several rounds.
    let server = Server::new();
    assert_eq!(server.last("experiment=uuid-key")["result"], server.shell("prefixsim run uuid-key"));
}

#[test]
fn the_command_repeats_the_figures_of_every_experiment_after_each_change() {
    for (choice, scenario) in experiments(&["trials=1", "workload.rpm=1"]).enumerate() {
        assert_commands_repeat(&serve(Sandbox::new(), &scenario), choice);
    }
}

#[test]
fn a_tight_fleet_has_the_figures_and_caveats_of_run_whatever_is_charted() {
    let text = "model = 'gpt-5.2'\nretention = 'in_memory'\nduration = '1h'\ntrials = 2\nfleet.profile = 'busy'\n\
                workload = { rpm = 30, prefix_tokens = 6000, buckets = 1 }";
    let server = serve(Sandbox::new(), &scenario(text, &[]));
    let run = server.shell("prefixsim run mine.toml");
    assert!(run["cells"][0]["caveats"].to_string().contains("hypothesis"));
    for across in ["prompt", "turns"] {
        let answer = server.last(&format!("across={across}"));
        assert_eq!(answer["across"], across);
        assert_eq!(figures(current(&answer)), figures(&run["cells"][0]), "{across}");
        assert_eq!(server.shell(answer["command"].as_str().unwrap()), run, "{across}");
    }
}

/// A block that opens with `# NAME.toml` is a file for later ones to name; any other is a scenario.
#[test]
fn the_scenarios_in_the_manual_open_on_the_figures_of_run_and_their_commands_repeat() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|file| file.unwrap().path());
    let mut tried = 0;
    for page in pages.chain([root.join("README.md")]).filter(|path| path.is_file()) {
        let (text, mut files) = (std::fs::read_to_string(page).unwrap().replace('\r', ""), Vec::new());
        for block in text.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
            let name =
                block.lines().next().unwrap().strip_prefix("# ").filter(|name| name.ends_with(".toml"));
            files.extend(name.map(|name| (name, block)));
            let is_scenario = block.parse::<toml::Table>().is_ok_and(|table| table.contains_key("model"));
            if !is_scenario || !block.contains("prefix_tokens") || block.contains("trace") {
                continue;
            }
            let with_files = |sets: &[&str]| {
                let sandbox = Sandbox::new();
                for (name, text) in &files {
                    sandbox.write(name, text);
                }
                serve(sandbox, &scenario(block, sets))
            };
            assert_opens_as_run(&with_files(&["trials=1"]));
            assert_commands_repeat(&with_files(&["trials=1", "workload.rpm=1"]), tried);
            tried += 1;
        }
    }
    assert!(tried >= 3, "{tried}");
}

fn workload() -> impl Strategy<Value = String> {
    let keys = ["", "buckets = 3", "key = 'bucket'", "key = 'conversation'", "key = 'tenant'\ntenants = 5"];
    let more = ["", "retention = '24h'", "turns = { median = 3, p95 = 6 }", "turns = 2\nthink_time = '300s'"];
    (1..12, 1000..20_000, proptest::sample::select(keys.to_vec()), proptest::sample::select(more.to_vec()))
        .prop_map(|(rpm, tokens, key, more)| {
            format!("[[workload]]\nrpm = {rpm}\nprefix_tokens = {tokens}\n{key}\n{more}\n")
        })
}

fn generated() -> impl Strategy<Value = String> {
    let fleets = ["", "fleet.profile = 'busy'", "fleet = { profile = 'calm', machines = 4 }"];
    let cases =
        ["", "[[case]]\nname = \"it's a\"\nworkload.buckets = 2\n[[case]]\nname = 'b'\nmodel = 'gpt-5.1'"];
    let sweeps = [
        "",
        "[sweep]\nretention = ['24h', 'in_memory']",
        "[sweep]\n'workload.output_tokens' = [100, 900]\n'workload.rpm' = [2, 3, 4]",
        "[sweep]\n'workload.workload-1.prefix_tokens' = [2000, 90000]",
    ];
    let [fleet, case, sweep] =
        [&fleets[..], &cases, &sweeps].map(|texts| proptest::sample::select(texts.to_vec()));
    (fleet, proptest::collection::vec(workload(), 1..4), case, sweep).prop_map(
        |(fleet, workloads, case, sweep)| {
            let head =
                "model = 'gpt-5.2'\nretention = 'in_memory'\ntrials = 2\nduration = '40m'\nwarmup = '10m'";
            [head, fleet, &workloads.concat(), case, sweep].join("\n")
        },
    )
}

proptest! {
    #![proptest_config(seeded(10))]

    #[test]
    fn generated_scenarios_open_on_the_figures_of_run_whatever_is_charted(text in generated()) {
        let server = serve(Sandbox::new(), &scenario(&text, &[]));
        let expected = figures(&server.shell("prefixsim run mine.toml")["cells"][0]);
        for across in ["buckets", "key", "prompt", "retention", "idle", "fleet"] {
            let answer = server.last(&format!("across={across}"));
            prop_assert_eq!(&figures(current(&answer)), &expected, "{}", answer["command"]);
        }
    }

    #[test]
    fn the_command_repeats_the_figures_of_generated_scenarios(text in generated(), choice in 0..99_usize) {
        assert_commands_repeat(&serve(Sandbox::new(), &scenario(&text, &[])), choice);
    }
}
