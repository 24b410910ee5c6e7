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
fn any_column_with_a_few_names_is_a_label_unless_it_is_private() {
    let log = read(table());
    assert_eq!(labels(&log, 1), ["lane=green", "team=search"]);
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
