//! The files that `plan` writes. `tests/snippets/run.sh` runs the code among them.

use super::{CHAT, QUICK, plan_in};
use crate::support::{Sandbox, assert_mentions};

#[test]
fn the_review_has_the_decision_first_then_the_evidence() {
    let sandbox = Sandbox::new();
    let terminal = plan_in(&sandbox, &format!("{CHAT} {QUICK} --p95 5s --buckets 2")).exits(0).stdout;
    let page = sandbox.read("output/plan/report.html").replace('\u{a0}', " ");
    let parts = [
        "class=\"verdict\"",
        "a shared prefix of 6,000 tokens",
        "What each setting costs",
        "If the assumptions are wrong",
        ">Assumptions<",
    ];
    assert!(parts.map(|part| page.find(part).expect(part)).is_sorted());
    assert_mentions(
        &page,
        &[">today<", ">2 buckets, in_memory retention<", ">recommended<", "documented", "assumed"],
    );
    assert_mentions(
        &sandbox.read("output/plan/report.md"),
        &["**Use ", "| today |", "```python", "```typescript"],
    );
    assert_mentions(
        &sandbox.read("output/plan/sensitivity.svg"),
        &["just enough for one busy key", "misses a target"],
    );
    assert_mentions(
        &terminal,
        &sandbox.read("output/plan/prompt_cache.py").lines().map(str::trim).collect::<Vec<_>>(),
    );
    assert!(
        terminal.lines().all(|line| line.starts_with("    ") || line.chars().count() <= 100),
        "{terminal}"
    );
}

#[test]
fn a_plan_that_fails_still_has_a_review_but_nothing_to_paste() {
    let sandbox = Sandbox::new();
    plan_in(&sandbox, &format!("{CHAT} {QUICK} --set fleet.machines=1 --set fleet.slots=1 --out review"))
        .exits(1);
    assert_mentions(&sandbox.read("review/report.html"), &["Nothing meets", ">nearest<", "overloaded"]);
    assert_mentions(&sandbox.read("review/frontier.svg"), &["overloaded", "misses a target", "cost a month"]);
    assert!(!sandbox.path("review/prompt_cache.py").exists());
}

#[test]
fn names_stay_text_in_the_page_and_the_code() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "name = '<b>x'\nmodel = 'gpt-4o'\n[[workload]]\nname = '\"); ${boom} {x} 고객'\nrpm = 20\nprefix_tokens = 2000");
    plan_in(&sandbox, &format!("s.toml {QUICK} --out review")).exits(0);
    assert!(!sandbox.read("review/report.html").contains("<b>"));
    assert!(!sandbox.read("review/prompt_cache.py").contains("${boom}"));
}
