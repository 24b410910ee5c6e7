//! A control shows what the scenario has, and changes only what it names.

use serde_json::Value;

use super::{Server, control, current, figures, texts};
use crate::support::{Sandbox, assert_mentions};

const HEAD: &str =
    "model = 'gpt-5.2'\nretention = 'in_memory'\nduration = '1h'\nwarmup = '20m'\ntrials = 2\n";
const TWO: &str = "[[workload]]\nname = 'chat'\nrpm = 5\nprefix_tokens = 6000\nbuckets = 2\n\
                   [[workload]]\nname = 'documents'\nrpm = 5\nprefixes = 100\nprefix_tokens = 50000\n\
                   retention = '24h'\n";

fn serve(rest: &str) -> Server {
    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", format!("{HEAD}{rest}"));
    Server::start(sandbox, &["mine.toml"])
}

fn label<'a>(answer: &'a Value, id: &str) -> &'a str {
    control(answer, id)["value"]["label"].as_str().unwrap()
}

/// The figures for `query` are those of `run` with these flags.
#[track_caller]
fn assert_same_as(server: &Server, query: &str, flags: &str) {
    let run = server.shell(&format!("prefixsim run mine.toml {flags}"));
    assert_eq!(figures(current(&server.last(query))), figures(&run["cells"][0]), "{query}");
}

#[test]
fn a_control_changes_the_chosen_workload_or_all_to_which_it_applies() {
    let server = serve(TWO);
    let opening = server.last("");
    assert_eq!(["rate", "buckets", "prompt"].map(|id| label(&opening, id)), ["5", "2", "each its own"]);
    assert_same_as(&server, "buckets=8", "--set workload.chat.buckets=8");
    assert_same_as(&server, "retention=in_memory", "--set workload.documents.retention=in_memory");
    assert_same_as(
        &server,
        "rate@chat=9&rate=3&across=rate",
        "--set workload.rpm=3 --set workload.chat.rpm=9",
    );
    assert_same_as(&server, "workload=chat&rate@chat=9", "--set workload.chat.rpm=9");
    assert_same_as(
        &server,
        "rate@chat=9&rate=3&across=prompt",
        "--set workload.rpm=3 --set workload.chat.rpm=9",
    );

    let documents = server.last("workload=documents");
    assert_eq!(label(&documents, "retention@documents"), "24h");
    assert_eq!(control(&documents, "buckets@documents")["needs"], "needs bucket keys");
    assert_eq!(documents["reading"]["hit"], current(&opening)["workloads"][1]["hit_ratio"]);
    assert_eq!(documents["all_workloads"]["hit"], current(&opening)["hit_ratio"]);
}

#[test]
fn one_workloads_control_overrides_a_case_that_sets_them_all() {
    let server = serve(&format!("{TWO}[[case]]\nname = 'a'\nworkload.rpm = 2\n[[case]]\nname = 'b'"));
    let flags = "--set workload.rpm=2 --set workload.chat.rpm=9";
    for across in ["case", "buckets", "prompt"] {
        assert_same_as(&server, &format!("rate@chat=9&across={across}"), flags);
    }
}

#[test]
fn an_axis_of_one_workload_still_moves_after_all_have_been_set() {
    let server = serve(&format!("{TWO}[sweep]\n'workload.chat.rpm' = [1, 2]"));
    assert_same_as(&server, "rate=4&rate@chat=2", "--set workload.rpm=4 --set workload.chat.rpm=2");
}

#[test]
fn an_axis_of_models_keeps_each_on_its_own_provider() {
    let sandbox = Sandbox::new();
    let models = "sweep.model = ['gpt-4o', 'claude-sonnet-4-6', 'gemini-2.5-pro']";
    sandbox
        .write("mine.toml", format!("trials = 2\nworkload = {{ rpm = 1, prefix_tokens = 6000 }}\n{models}"));
    let server = Server::start(sandbox, &["mine.toml"]);
    assert_eq!(server.last("model=claude-sonnet-4-6")["result"], server.shell("prefixsim run mine.toml"));
}

#[test]
fn tenant_keys_have_one_bucket_unless_told_otherwise() {
    let server = serve("workload = { rpm = 60, prefix_tokens = 4000, tenants = 20, key = 'tenant' }");
    assert_eq!(label(&server.last(""), "buckets"), "1");
    assert_same_as(&server, "", "");
}

#[test]
fn controls_show_the_chosen_case_and_cases_keep_what_no_control_names() {
    let server = Server::new();
    assert_eq!(label(&server.run("experiment=model-upgrade"), "model"), "gpt-5.2");
    let retentions = |answer: &Value| -> Vec<String> {
        answer["result"]["cells"]
            .as_array()
            .unwrap()
            .iter()
            .map(|cell| cell["setup"]["retention"].to_string())
            .collect()
    };
    let [own, moved] = ["", "&model=gpt-5.1"].map(|more| server.run(&format!("experiment=keep-alive{more}")));
    assert_eq!(
        (retentions(&moved), &current(&moved)["setup"]["model"]),
        (retentions(&own), &"gpt-5.1".into())
    );
    assert!(retentions(&own).contains(&"\"24h\"".into()));

    for model in ["gpt-4o", "claude-sonnet-4-6"] {
        let answer = server.run(&format!("experiment=keep-alive&model={model}"));
        assert!(!texts(&answer["points"], "id").contains(&"24h"), "{model}");
        assert_mentions(&answer["notes"].to_string(), &["leave out `24h`"]);
    }
}

/// The name and the retention of each cell.
fn cases_run(answer: &Value) -> Vec<[&str; 2]> {
    let cells = answer["result"]["cells"].as_array().unwrap().iter();
    cells
        .map(|cell| {
            [&cell["settings"]["case"], &cell["setup"]["retention"]].map(|text| text.as_str().unwrap())
        })
        .collect()
}

#[test]
fn no_case_keeps_its_name_on_another_retention() {
    let server = Server::new();
    let answer = server.run("experiment=keep-alive&case=24h&model=gpt-4o");
    assert_eq!(cases_run(&answer), [["in_memory", "in_memory"], ["in_memory, pinged", "in_memory"]]);
    assert_eq!(label(&answer, "case"), "in_memory");
    assert_mentions(&answer["notes"].to_string(), &["The case `24h` sets what this model lacks"]);

    let answer = server.run("experiment=keep-alive&case=24h&retention=in_memory");
    assert_eq!(cases_run(&answer)[2], ["24h (run on in_memory)", "in_memory"]);
    assert_eq!(label(&answer, "case"), "24h (run on in_memory)");
}

#[test]
fn the_cases_that_a_model_can_run_are_the_same_whichever_is_chosen() {
    let cases = "workload = { rpm = 2, prefix_tokens = 6000, buckets = 2 }\n[[case]]\nname = 'today'\n\
                 [[case]]\nname = 'growth'\nretention = '24h'\n\
                 [[case]]\nname = 'next'\nmodel = 'claude-sonnet-4-6'\nretention = '1h'\nworkload.key = 'none'";
    let server = serve(cases);
    for case in ["today", "growth", "next"] {
        let answer = server.last(&format!("case={case}&model=claude-sonnet-4-6"));
        assert_eq!(cases_run(&answer), [["today (run on 5m)", "5m"], ["next", "1h"]], "{case}");
        assert_mentions(&answer["notes"].to_string(), &["leave out `growth`, which"]);
        assert_eq!(server.shell(answer["command"].as_str().unwrap()), answer["result"]);
    }

    let server = serve(&cases.replace("'today'", "'today'\nretention = 'in_memory'"));
    let answer = server.last("case=growth&model=gpt-5.6-terra");
    assert_eq!(cases_run(&answer), [["growth (run on 30m)", "30m"]], "no case runs as it is written");
}

#[test]
fn beside_one_workloads_figures_a_sentence_about_all_says_so() {
    let server = serve(TWO);
    let [of_one, of_all] = ["workload=chat&across=fleet", "across=fleet"].map(|query| server.last(query));
    let [of_one, of_all] = [&of_one, &of_all].map(|answer| answer["sentences"].as_array().unwrap());
    assert_mentions(of_one[0].as_str().unwrap(), &["For `chat`"]);
    assert_eq!(of_one[0], of_all[0], "it names its workloads itself");
    assert_eq!(of_one[1], format!("All workloads: {}", of_all[1].as_str().unwrap()));
}

#[test]
fn a_pin_outlasts_a_reload_but_not_an_edit() {
    let sandbox = Sandbox::new();
    let text = format!("{HEAD}fleet.profile = 'fleet.toml'\nworkload = {{ rpm = 5, prefix_tokens = 3000 }}");
    let fleet = "extends = 'calm'\nmachines = 7";
    sandbox.write("mine.toml", &text).write("fleet.toml", fleet);
    let server = Server::start(sandbox, &["mine.toml"]);
    let query = format!("pin=fingerprint%3D{}", server.last("")["fingerprint"].as_str().unwrap());
    let reload = || (server.get("/"), server.last(&query)).1;
    for (file, was, [old, new]) in
        [("mine.toml", &text[..], ["rpm = 5", "rpm = 6"]), ("fleet.toml", fleet, ["7", "9"])]
    {
        assert_eq!(reload()["reference"]["name"], "pinned");
        server.sandbox.write(file, was.replace(old, new));
        let answer = reload();
        assert!(answer["reference"].is_null(), "{file}");
        assert_mentions(&answer["notes"].to_string(), &["The pin is dropped", "has changed"]);
        server.sandbox.write(file, was);
    }
}

#[test]
fn numbers_are_shown_without_needless_digits_or_signs() {
    let server = serve("workload = { rpm = 2.666666666667, prefix_tokens = 3000 }");
    let answer = server.last("prompt=3001&pin=prompt%3D3000");
    assert_eq!(label(&answer, "rate"), "2.67");
    for change in texts(&answer["reference"]["differences"], "change") {
        assert!(!change.contains("0.000 s") && !change.contains("0.0 points"), "{change}");
    }
}

#[test]
fn every_model_can_be_chosen_and_is_offered_only_what_it_has() {
    let server = serve(&format!("provider = 'azure'\n{TWO}"));
    let small = server.last("model=gpt-4o");
    assert_eq!(current(&small)["setup"]["retention"], "in_memory");
    assert_mentions(&small["notes"].to_string(), &["gpt-4o lacks", "`in_memory`"]);

    let claude = server.last("model=claude-sonnet-4-6&retention=1h&buckets=4");
    assert_eq!([label(&claude, "provider"), label(&claude, "retention")], ["anthropic", "1h"]);
    assert_eq!(texts(&control(&claude, "retention")["stops"], "id"), ["5m", "1h"]);
    assert!(!texts(&claude["controls"], "id").iter().any(|id| ["key", "buckets"].contains(id)));
    assert_eq!(label(&server.last("model=claude-sonnet-4-6&provider=bedrock"), "provider"), "bedrock");

    assert_eq!(label(&server.last("fleet=busy&model=claude-sonnet-4-6"), "fleet"), label(&claude, "fleet"));
    let marked = server.last("model=claude-sonnet-4-6&breakpoints=prefix");
    assert!(
        claude["reading"]["hit"]["value"] == 0.0 && marked["reading"]["hit"]["value"].as_f64() > Some(0.2)
    );
    assert!(!texts(&small["controls"], "id").contains(&"breakpoints"));

    for model in texts(&control(&small, "model")["stops"], "id") {
        assert_eq!(label(&server.last(&format!("model={model}&across=retention&rate=0.1")), "model"), model);
    }
}

#[test]
fn a_second_axis_gets_a_line_for_each_value() {
    let server = serve(
        "workload = { rpm = 9, prefix_tokens = 3000, turns = 5, suffix_tokens = 2000, key = 'conversation' }\n\
         sweep = { 'gateway.balance' = ['sticky', 'random'], 'gateway.deployments' = [1, 2, 8] }",
    );
    let answer = server.last("gateway.balance=random&gateway.deployments=2");
    let run = server.shell("prefixsim run mine.toml");
    assert_eq!(texts(&answer["lines"], "label"), ["random", "sticky"]);
    assert_eq!(answer["reading"]["hit"], run["cells"][4]["hit_ratio"]);
    assert_eq!(answer["lines"][1]["readings"][2]["hit"], run["cells"][2]["hit_ratio"]);
    assert_eq!(answer["result"], run);

    let turned = server.last("gateway.deployments=8&across=gateway.balance");
    assert_eq!(turned["lines"][0]["readings"][1]["hit"], run["cells"][5]["hit_ratio"]);
}

#[test]
fn a_log_beside_a_workload_opens_and_keeps_its_own_rate() {
    let sandbox = Sandbox::new();
    sandbox.run(&["run", "uuid-key", "--trials", "1", "--no-files", "--requests", "log.csv"]).exits(0);
    let workloads =
        "[[workload]]\ntrace = 'log.csv'\n[[workload]]\nrpm = 3\nprefix_tokens = 6000\nbuckets = 3";
    sandbox.write("mine.toml", format!("{HEAD}{workloads}"));
    let server = Server::start(sandbox, &["mine.toml"]);
    assert_same_as(&server, "", "");
    assert_same_as(&server, "rate=7", "--set workload.workload-2.rpm=7");
}

#[test]
fn an_edit_of_the_file_or_of_one_that_it_names_shows_after_a_reload() {
    let sandbox = Sandbox::new();
    let text = |rpm: u32| {
        format!("{HEAD}fleet.profile = 'fleet.toml'\nworkload = {{ rpm = {rpm}, prefix_tokens = 3000 }}")
    };
    sandbox.write("mine.toml", text(5)).write("fleet.toml", "extends = 'calm'\nmachines = 7");
    let server = Server::start(sandbox, &["mine.toml"]);
    let reload = || (server.get("/"), server.last("")).1;
    assert_eq!(label(&reload(), "rate"), "5");
    server.sandbox.write("fleet.toml", "extends = 'calm'\nmachines = 9");
    assert_eq!(current(&reload())["setup"]["machines"], 9);
    server.sandbox.write("mine.toml", text(6));
    assert_eq!(label(&reload(), "rate"), "6");

    server.sandbox.write("mine.toml", text(6).replace("rpm", "rmp"));
    server.get("/");
    server.refuses("", &["mine.toml", "rmp"]);
}

#[test]
fn boxes_take_numbers_as_people_type_them_and_errors_give_the_real_range() {
    let server = serve("workload = { rpm = 1, prefix_tokens = 3000, buckets = 2 }");
    for (typed, number) in [("6k", "6,000"), ("1.1+K", "1,100"), ("6,600", "6,600"), ("0.1M", "100,000")] {
        assert_eq!(label(&server.last(&format!("prompt={typed}")), "prompt"), number);
    }
    server.refuses("buckets=1.5", &["Buckets: `1.5` is not a whole number from 1 to"]);
    for (id, typed) in [("prompt", "-1"), ("prompt", "9M"), ("rate", "-5"), ("rate", "5M")] {
        let reply: Value =
            serde_json::from_slice(&server.get(&format!("/api/run?{id}={typed}")).body).unwrap();
        let most: u64 =
            reply["error"].as_str().unwrap().rsplit(' ').next().unwrap().replace(',', "").parse().unwrap();
        server.refuses(&format!("{id}={}", most + 1), &["is not a"]);
        if id == "prompt" {
            server.last(&format!("prompt={most}"));
        }
    }
}
