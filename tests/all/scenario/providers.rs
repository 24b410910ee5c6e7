//! Providers as data: names, what each lacks, and a vendor of the user's own.

use prefixsim::Scenario;
use prefixsim::catalog::{Model, built_in_name};
use prefixsim::plan::Recipe;

use crate::support::{Sandbox, assert_mentions, assert_near, scenario};

const CHAT: &str = "model = 'claude-sonnet-4-6'\nduration = '20m'\ntrials = 2\n\
                    workload = { rpm = 60, prefix_tokens = 5000 }";

#[test]
fn aliases_dates_and_gateway_prefixes_resolve() {
    for (written, model, provider) in [
        ("gpt-5.6", "gpt-5.6-sol", "azure"),
        ("GPT-5.1-chat-latest", "gpt-5.1-chat", "azure"),
        ("gpt-5-mini-2025-08-07", "gpt-5-mini", "azure"),
        ("openai/gpt-5.2-20251211", "gpt-5.2", "openai"),
        ("openai:gpt-4o", "gpt-4o", "openai"),
        ("openrouter/openai/gpt-5.2-codex", "gpt-5.2-codex", "openai"),
        ("azure/eu/gpt-6-luna", "gpt-6-luna", "azure"),
        ("claude-opus-4-5-20251101", "claude-opus-4-5", "anthropic"),
        ("claude-opus-4-6[1m]", "claude-opus-4-6", "anthropic"),
        ("anthropic/claude-sonnet-4.6", "claude-sonnet-4-6", "anthropic"),
        ("anthropic/claude-4.5-sonnet-20250929", "claude-sonnet-4-5", "anthropic"),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5", "bedrock"),
        (
            "arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-opus-4-6-v1",
            "claude-opus-4-6",
            "bedrock",
        ),
        ("claude-sonnet-4-5@20250929", "claude-sonnet-4-5", "vertex"),
        ("azure_ai/claude-opus-5", "claude-opus-5", "foundry"),
        ("models/gemini-2.5-pro", "gemini-2.5-pro", "google"),
        ("google/gemini-3-pro-preview-20251117", "gemini-3-pro-preview", "google"),
        ("deepseek/deepseek-v4-pro", "deepseek-v4-pro", "deepseek"),
        ("x-ai/grok-4.7", "grok-4.7", "xai"),
    ] {
        let found = Model::built_in(written, None).unwrap_or_else(|| panic!("{written}"));
        assert_eq!((found.name(), found.provider.name()), (model, provider), "{written}");
    }
    for unknown in
        ["", "gpt-5.2-pro", "ft:gpt-4o:acme:x:1", "./gpt-5.2", "gpt-5.2.toml", "hosted", "rules/claude"]
    {
        assert_eq!(built_in_name(unknown), None, "{unknown}");
    }
}

#[test]
fn each_vendor_has_its_own_default_fleet() {
    for (model, fleet) in [
        ("gpt-5.2", "measured"),
        ("openai/gpt-6-luna", "measured"),
        ("vertex_ai/claude-opus-5", "claude"),
        ("vertex_ai/gemini-3.5-flash", "gemini"),
        ("gemini-3.5-flash", "gemini"),
        ("grok-4.7", "calm"),
    ] {
        assert_eq!(Model::open(model, None).unwrap().fleet, fleet, "{model}");
    }
}

#[test]
fn an_unknown_name_never_suggests_a_model_with_other_rules() {
    let help = |name| Model::open(name, None).unwrap_err().help.unwrap();
    for name in [
        "gpt-5.7",
        "gpt-5.6-mini",
        "gpt-5.2-mini",
        "gpt-6",
        "gpt-7-sol",
        "gpt-5.5-pro",
        "claude-opus-4-9",
        "o3",
    ] {
        assert!(!help(name).contains("did you mean"), "{name}: {}", help(name));
    }
    assert_eq!(help("gpt5.2"), "did you mean `gpt-5.2`?");
    assert_eq!(help("claude-sonet-4-6"), "did you mean `claude-sonnet-4-6`?");
}

#[test]
fn what_a_provider_lacks_is_refused() {
    let cases: [(&[&str], &[&str]); 12] = [
        (&["provider=azure"], &["--set provider=azure", "does not host claude-sonnet-4-6", "\"bedrock\""]),
        (&["provider=antropic"], &["did you mean `anthropic`"]),
        (&["provider=absent.toml"], &["--set provider=absent.toml", "cannot read"]),
        (&["workload.buckets=4"], &["--set workload.buckets=4", "takes no cache key"]),
        (&["workload.key=conversation"], &["takes no cache key"]),
        (&["deployment.ptu=100"], &["Anthropic sells no PTUs"]),
        (&["deployment.type=regional_standard"], &["global_standard or data_zone_standard"]),
        (&["deployment.tier=flex"], &["no `flex` price"]),
        (&["model=gpt-5.5", "deployment.output_tpm=1000"], &["counts towards `tpm`"]),
        (&["model=gemini-3.5-flash", "retention=explicit"], &["`price.storage`"]),
        (&["model=gemini-3.5-flash", "workload.breakpoints=[prefix]"], &["takes none"]),
        (&["price.inptu=1"], &["--set price.inptu=1", "did you mean `input`"]),
    ];
    for (sets, words) in cases {
        assert_mentions(&scenario(CHAT, sets).resolve().unwrap_err().to_string(), words);
    }
}

#[test]
fn a_result_runs_again_with_its_provider_and_prices() {
    let peaked = CHAT.replace("rpm = 60", "peak_rpm = 9, curve = { period = '10m', levels = [1, 3] }");
    for sets in [["provider=bedrock", "price.input=2"], ["model=gemini-2.5-pro", "retention=explicit"]] {
        let written = scenario(&peaked, &sets);
        let first = prefixsim::run(&written).unwrap();
        let again = prefixsim::run(&Scenario::from_json(&first.scenario, "stored").unwrap()).unwrap();
        assert_eq!(first.cells[0].usd_per_month.value, again.cells[0].usd_per_month.value, "{sets:?}");
    }
}

#[test]
fn peak_rpm_is_the_rate_at_the_top_of_the_curve() {
    let text = CHAT.replace("rpm = 60", "peak_rpm = 90, curve = { period = '10m', levels = [1, 2, 9] }");
    assert_near(scenario(&text, &[]).resolve().unwrap().cells[0].loads[0].workload.rpm, 40.0, 1e-9);
    let both = scenario(&text.replace("peak_rpm", "rpm = 1, peak_rpm"), &[]).resolve().unwrap_err();
    assert_mentions(&both.to_string(), &["`peak_rpm` contradicts `rpm`"]);
}

const OWN_MODEL: &str = "context_tokens = 100000
retentions = ['day']
default_retention = 'day'
cache = { min_tokens = 500, step_tokens = 500 }
price = { input = 4, cached = 1, output = 8 }
retention.day.cache.idle = '24h'
";

#[test]
fn a_model_file_names_its_provider_or_has_no_overflow() {
    let sandbox = Sandbox::new();
    let on = |line: &str, sets: &[&str]| {
        sandbox.write("own.toml", format!("{line}\n{OWN_MODEL}"));
        let model = format!("model={}", sandbox.path("own.toml").display());
        let study = scenario(CHAT, &[&[&*model], sets].concat()).resolve().unwrap();
        let is_noted = study.notes.iter().any(|note| note.contains("names no provider"));
        (study.cells[0].provider.name(), study.cells[0].buckets_help(), is_noted)
    };
    assert_eq!(on("provider = 'anthropic'", &[]), ("anthropic", false, false));
    assert_eq!(on("provider = 'azure'", &[]), ("azure", true, false));
    assert_eq!(on("", &[]), ("other", false, true));
    assert_eq!(on("", &["provider=openai"]), ("openai", false, true));
    assert_eq!(on("", &["provider=azure"]), ("azure", true, true));
}

#[test]
fn a_misspelt_provider_in_a_model_file_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("own.toml", "extends = 'gpt-5.2'\nprovider.opneai.price.input = 1");
    let error = Model::open(sandbox.path("own.toml").to_str().unwrap(), None).unwrap_err();
    assert_mentions(&error.to_string(), &["own.toml:2", "did you mean `openai`"]);
}

#[test]
fn tight_slots_are_no_limit_where_nothing_overflows() {
    for set in ["fleet.profile=busy", "fleet.slots=tight"] {
        assert!(scenario(CHAT, &[set]).resolve().unwrap().cells[0].slots > 10_000, "{set}");
    }
}

#[test]
fn an_invented_vendor_takes_no_rust() {
    let provider = "extends = 'other'
        title = 'Acme'
        fleet = 'acme-fleet.toml'
        deployment_types = ['regional_standard']
        routing.takes_key = false
        limits = { refills = true, counts_cached = false, counts_output = false }
        price.regional_factor = 1.5
        recipe.python = 'acme.py.jinja'";
    let template = "{% for call in calls %}\nacme.{{ call.name }}({{ model }}, keep={{ call.retention }})\n{% endfor %}\n";
    let sandbox = Sandbox::new();
    sandbox
        .write("acme/acme.toml", provider)
        .write("acme/acme-fleet.toml", "extends = 'calm'\nstray = 0")
        .write("acme/acme.py.jinja", template)
        .write("acme/anvil.toml", format!("provider = 'acme.toml'\n{OWN_MODEL}"))
        .write(
            "s.toml",
            "model = 'acme/anvil.toml'\nduration = '1h'\nwarmup = '10m'\ntrials = 2\ndeployment.tpm = 90000\n\
             workload = { rpm = 60, prefix_tokens = 5200, suffix_tokens = 300, output_tokens = 100 }",
        );

    // Only the 500 uncached tokens count against the limit, so nothing is refused.
    let result = sandbox.run(&["run", "s.toml", "--json", "--no-files"]).exits(0).json();
    let cell = &result["cells"][0];
    assert_near(
        cell["usd_per_1k_requests"]["value"].as_f64().unwrap(),
        1.5 * (5.0 + 0.5 * 4.0 + 0.1 * 8.0),
        1e-9,
    );
    assert_eq!(
        (&cell["throttled_share"]["value"], &cell["setup"]["fleet"]),
        (&0.0.into(), &"acme-fleet".into())
    );
    sandbox.run(&["run", "s.toml", "--set", "workload.buckets=4"]).refuses(&["takes no cache key"]);

    let open = || Scenario::open(sandbox.path("s.toml").to_str().unwrap()).unwrap();
    let recipe = || Recipe::of(&open().resolve().unwrap().cells[0]);
    assert_eq!(recipe().unwrap().python, "acme.ask(\"anvil\", keep=\"day\")\n");
    sandbox.write("acme/acme.py.jinja", "{% for %}");
    assert_mentions(&recipe().unwrap_err().to_string(), &["acme.py.jinja", "syntax error"]);
}

#[test]
fn a_scenario_from_a_stranger_opens_no_provider_or_fleet_file() {
    for set in ["provider=p.toml", "fleet.profile={extends='f.toml'}"] {
        let mut scenario = scenario(CHAT, &[set]);
        scenario.forbid_files();
        assert_mentions(&scenario.resolve().unwrap_err().to_string(), &["files cannot be read here"]);
    }
}
