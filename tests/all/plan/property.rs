//! Over generated scenarios, the choice is never dearer than today's setting or a random allowed one.

use prefixsim::plan::{self, Targets};
use prefixsim::result::Cell;
use proptest::prelude::*;

use crate::support::{cell, scenario, seeded};

/// A use of the cache and a purchase, as `--set` flags. `buckets` counts from the fewest that are allowed.
fn setting(fewest: u32, (key, buckets, long, ptus): (u8, u32, bool, u32)) -> Vec<String> {
    let key = ["bucket", "conversation", "tenant"][usize::from(key)];
    let deployment = match ptus {
        0..3 => "{type='global_standard',ptu_billing='monthly'}".to_owned(),
        _ => format!("{{ptu={},spillover=true,ptu_billing='monthly'}}", 5 * ptus),
    };
    vec![
        format!("workload.key={key}"),
        format!("workload.buckets={}", fewest + buckets),
        format!("retention={}", if long { "24h" } else { "in_memory" }),
        format!("deployment={deployment}"),
    ]
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn the_choice_is_never_dearer_than_an_allowed_setting(
        rpm in 2u32..50,
        (prefix, tenant_tokens) in (1000u32..30_000, 0u32..8000),
        (prefixes, tenants, turns) in (1u32..6, 1u32..20, 1u32..5),
        settings in prop::collection::vec((0u8..3, 0u32..6, any::<bool>(), 0u32..8), 6),
    ) {
        let text = format!(
            "model = 'gpt-5.2'\ntrials = 4\nduration = '{}m'\nworkload = {{ rpm = {rpm}, prefix_tokens = {prefix}, \
             prefixes = {prefixes}, tenants = {tenants}, tenant_tokens = {tenant_tokens}, turns = {turns} }}",
            1000 / rpm
        );
        let settings: Vec<Vec<String>> = settings.into_iter().map(|drawn| setting(rpm.div_ceil(15 * prefixes), drawn)).collect();
        let sets: Vec<Vec<&str>> = settings.iter().map(|sets| sets.iter().map(String::as_str).collect()).collect();
        let plan = plan::run(&scenario(&text, &sets[0]), &Targets::default(), &Default::default()).unwrap();
        let bill = |cell: &Cell| cell.usd_per_month.value;
        let chosen = plan.recommendation.as_ref().unwrap();
        prop_assert!(bill(chosen) <= bill(&plan.today));
        for other in &sets[1..] {
            prop_assert!(bill(chosen) <= 1.01 * bill(&cell(&text, other)), "{:?} against {other:?}", chosen.settings);
        }
    }
}
