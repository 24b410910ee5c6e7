//! Times are read rightly, or refused by name.

use prefixsim::logs::{Log, ReadOptions};
use prefixsim::units::Time;

use super::{assert_noted, read, read_as, read_with};

fn table(header: &str, times: impl IntoIterator<Item = String>) -> String {
    format!("{header},input_tokens,output_tokens\n")
        + &times.into_iter().map(|time| time + ",3000,100\n").collect::<String>()
}

/// A request every 301 seconds for a day, spelt from its hour, minute and second.
fn day(header: &str, spell: impl Fn(u32, u32, u32) -> String) -> String {
    table(header, (0..288).map(|row| row * 301).map(|time| spell(time / 3600, time / 60 % 60, time % 60)))
}

fn busiest_minute(log: &Log) -> usize {
    let minute = |request: &prefixsim::logs::Request| request.arrival.0 / Time::MINUTE.0;
    log.models[0].requests.chunk_by(|a, b| minute(a) == minute(b)).map(<[_]>::len).max().unwrap()
}

#[test]
fn a_day_lasts_a_day_however_it_is_spelt() {
    /// 2026-09-21T00:00:00Z.
    const MIDNIGHT: f64 = 1_789_948_800.0;
    let twelve = |hour: u32| (hour + 11) % 12 + 1;
    let half = |hour: u32, words: [&'static str; 2]| words[hour as usize / 12];
    for (text, hours_east) in [
        (
            day("time", |h, m, s| {
                format!("2026-09-21 {} {}:{m:02}:{s:02}", half(h, ["오전", "오후"]), twelve(h))
            }),
            0.0,
        ),
        (
            day("time", |h, m, s| {
                format!("2026年9月21日 {}{}:{m:02}:{s:02}", half(h, ["上午", "下午"]), twelve(h))
            }),
            0.0,
        ),
        (
            day("time", |h, m, s| {
                format!("2026-09-21 {}:{m:02}:{s:02} {}", twelve(h), half(h, ["a.m.", "p.m."]))
            }),
            0.0,
        ),
        (day("time", |h, m, s| format!("20260921{h:02}{m:02}{s:02}")), 0.0),
        (day("time", |h, m, s| format!("20260921T{h:02}{m:02}{s:02}Z")), 0.0),
        (day("date,time", |h, m, s| format!("2026-09-21,{h:02}:{m:02}:{s:02}")), 0.0),
        (day("time", |h, m, s| format!("2026-09-21 {h:02}:{m:02}:{s:02} KST")), 9.0),
        (day("time", |h, m, s| format!("2026-09-21 {h:02}:{m:02}:{s:02} +0530 IST")), 5.5),
        (day("time", |h, m, s| format!("2026-09-21 {h:02}:{m:02}:{s:02} Europe/Berlin")), 2.0),
    ] {
        let model = &read(&text).models[0];
        let expected = (MIDNIGHT - 3600.0 * hours_east, 86_387.0);
        assert_eq!((model.start.secs(), model.span().secs()), expected, "{}", text.lines().nth(1).unwrap());
    }
}

#[test]
fn what_could_mean_two_times_is_refused() {
    for (time, fix) in [
        ("2026-09-21 09:00:00 CST", "--time-zone"),
        ("2026-09-21 chiều 1:00:00", "2026-09-21T09:00:00Z"),
        ("09:00:00", "--column date="),
    ] {
        let error = read_with(table("time", [time.to_owned()]), &[]).unwrap_err().to_string();
        assert!(error.starts_with("log:2:") && error.contains(fix), "{error}");
    }
}

#[test]
fn a_bailian_trace_counts_seconds_and_blocks_of_sixteen() {
    let row = |id: i32, parent: i32, time: f64| {
        format!(
            "{{\"chat_id\":{id},\"parent_chat_id\":{parent},\"timestamp\":{time},\"input_length\":32,\"output_length\":1,\"hash_ids\":[0,{id}]}}\n"
        )
    };
    let text = [row(1, -1, 0.125), row(2, -1, 600.0), row(3, 1, 6600.125)].concat();
    for log in
        [read(&text), read_as(&text, ReadOptions { block_tokens: 16, ..ReadOptions::default() }).unwrap()]
    {
        assert_eq!(log.models[0].span(), Time::MINUTE * 110);
        assert_eq!(
            log.models[0].requests.iter().map(|request| request.conversation).collect::<Vec<_>>(),
            [1, 2, 1]
        );
    }
}

#[test]
fn coarse_times_give_only_totals() {
    for text in [
        day("time", |h, _, _| format!("1.7899{}E+12", h / 3)),
        day("time", |h, _, _| format!("2026-09-2{}", 1 + h / 12)),
        day("time", |h, _, _| format!("2026-09-21T{h:02}:00:00Z")),
    ] {
        let log = read(text);
        assert!(!log.models[0].clock.gives_rates() && log.models[0].check_replayable().is_err());
        assert_eq!(log.models[0].calls(), 288);
        assert_noted(&log, "totals, but no rate");
    }
    assert!(
        read(day("time", |h, m, _| format!("2026-09-21T{h:02}:{m:02}:00Z"))).models[0].clock.gives_rates()
    );
}

#[test]
fn requests_in_whole_minutes_arrive_as_those_with_seconds_do() {
    let arrivals =
        |log: Log| log.models[0].requests.iter().map(|request| request.arrival).collect::<Vec<_>>();
    let exact =
        table("time", (0..300).map(|row| format!("09/21/2026 01:{:02}:{:02}", row / 30, row % 30 * 2)));
    let rounded = table("time", (0..300).map(|row| format!("09/21/2026 01:{:02}", row / 30)));
    assert_noted(&read(&rounded), "spread evenly");
    assert_eq!(arrivals(read(rounded)), arrivals(read(exact)));
}

#[test]
fn an_hour_that_comes_twice_needs_the_zone() {
    let hours = [0, 1, 1, 2].into_iter();
    let mut times: Vec<_> = hours
        .flat_map(|hour| {
            (0..600).map(move |row| format!("2026-11-01 0{hour}:{:02}:{:02}", row / 10, row % 10 * 6))
        })
        .collect();
    let in_zone = |name: &str| ReadOptions { time_zone: Some(name.to_owned()), ..ReadOptions::default() };
    let reorderings: [fn(&mut [String]); 3] = [|_| (), <[_]>::reverse, <[_]>::sort];
    for reorder in reorderings {
        reorder(&mut times);
        let text = table("time", times.clone());
        assert!(read_with(&text, &[]).unwrap_err().to_string().contains("--time-zone"));
        let log = read_as(&text, in_zone("America/New_York")).unwrap();
        assert_eq!((log.models[0].span().secs(), busiest_minute(&log)), (4.0 * 3600.0 - 6.0, 10));
        assert_eq!(busiest_minute(&read_as(&text, in_zone("UTC")).unwrap()), 20);
    }
}

#[test]
fn since_and_until_choose_a_period() {
    let text = day("time", |h, m, s| format!("2026-09-21T{h:02}:{m:02}:{s:02}Z"));
    let between = |since: Option<&str>, until: Option<&str>, zone: Option<&str>| {
        let [since, until, time_zone] = [since, until, zone].map(|text| text.map(str::to_owned));
        read_as(&text, ReadOptions { since, until, time_zone, ..ReadOptions::default() })
            .map(|log| log.models[0].calls())
    };
    assert_eq!(between(Some("2026-09-21"), Some("2026-09-21T00:10:02Z"), None), Ok(2));
    assert_eq!(between(None, Some("2026-09-21 10:00"), Some("+09:00")), Ok(12));
    assert_eq!(between(Some("10m"), None, None), Ok(2));
    assert!(
        between(Some("2027-01-01"), None, None)
            .unwrap_err()
            .to_string()
            .contains("runs from 2026-09-21 00:00")
    );
    assert!(between(Some("03/04/2026"), None, None).unwrap_err().to_string().starts_with("--since:"));
}
