//! The labels that requests are grouped by, and those that stay private.

use prefixsim::logs::{Log, ReadOptions};

use super::{case, read, read_as};

/// The labels of one request, by column.
fn labels(log: &Log, request: usize) -> Vec<String> {
    let model = &log.models[0];
    let columns = model.groups.columns.iter();
    let mut labels: Vec<_> = columns
        .filter_map(|column| {
            Some(format!("{}={}", column.name, column.value(model.requests[request].group)?))
        })
        .collect();
    labels.sort();
    labels
}

fn table() -> String {
    let row = |n: usize| {
        let (pod, lane) = (format!("pod-{n}"), ["blue", "green"][n % 2]);
        format!(
            "{n},3000,search,{lane},{pod},secret-{},secret,/home/secret,secret@example.com,\"secret words in a row\",miss\n",
            n % 2
        )
    };
    "time_s,input_tokens,team,lane,pod,user,api_key,project,group,topic,cache_state\n".to_owned()
        + &(0..300).map(row).collect::<String>()
}

#[test]
fn a_gateways_teams_and_tags_are_labels() {
    assert_eq!(
        labels(&read(case("litellm_claude_writes.jsonl")), 0),
        [
            "app=code-agent",
            "deployment=dep-claude",
            "model_group=claude",
            "provider=anthropic",
            "release=v41",
            "team_id=code-agent"
        ]
    );
}

#[test]
fn any_column_with_a_few_names_is_a_label_but_only_known_kinds_show_their_values() {
    let log = read(table());
    assert_eq!(labels(&log, 1), ["lane=#2", "team=search", "user=#2"]);
    assert_eq!(log.models[0].requests[1].group, log.models[0].requests[299].group);
}

#[test]
fn the_user_may_name_any_column() {
    let by = |text: &str, name: &str| {
        read_as(text, ReadOptions { by: vec![name.to_owned()], ..ReadOptions::default() })
    };
    assert!(labels(&by(&table(), "user").unwrap(), 1).contains(&"user=secret-1".to_owned()));
    assert!(by(&table(), "taem").unwrap_err().to_string().contains("did you mean `team`"));

    let row =
        r#"{"time_s":0,"input_tokens":9,"prompt_cache_key":"k","tags":["user:u","beta"],"extra":{"desk":7}}"#;
    assert_eq!(labels(&read(row), 0), ["tag=beta"]);
    for (name, label) in [("key", "key=k"), ("user", "user=u"), ("extra.desk", "extra.desk=7")] {
        assert!(labels(&by(row, name).unwrap(), 0).contains(&label.to_owned()), "{name}");
    }
}

#[test]
fn spans_are_labelled_with_their_service() {
    let log = read(
        r#"{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"support"}}]},
            "scopeSpans":[{"spans":[{"startTimeUnixNano":"1","attributes":[{"key":"gen_ai.usage.input_tokens","value":{"intValue":"9"}}]}]}]}]}"#,
    );
    assert_eq!(labels(&log, 0), ["service.name=support"]);
}

#[test]
fn a_tag_of_an_unknown_family_is_numbered() {
    let row = |n: usize| {
        let patient = ["secret-a", "secret-b"][n % 2];
        format!("{{\"time_s\":{n},\"input_tokens\":9,\"tags\":[\"patient:{patient}\",\"stage:beta\"]}}\n")
    };
    assert_eq!(labels(&read((0..20).map(row).collect::<String>()), 0), ["patient=#1", "stage=beta"]);
}

#[test]
fn a_name_is_shown_only_where_it_is_that_of_a_langfuse_observation() {
    let observation = r#"{"type":"GENERATION","name":"helpdesk","traceId":"t","startTime":"2026-12-14T00:01:06Z","usageDetails":{"input":9}}"#;
    assert_eq!(labels(&read(observation), 0), ["name=helpdesk"]);
    let rows: String = (0..20).map(|n| format!("{n},9,secret-{}\n", n % 2)).collect();
    let log = read(format!("time_s,input_tokens,name\n{rows}"));
    assert!(!format!("{:?}", log.models[0].groups).contains("secret"));
}
