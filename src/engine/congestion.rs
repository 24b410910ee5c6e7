//! Fleet-wide slow spells.

use rand::RngExt;
use rand_distr::Exp1;
use rand_xoshiro::SplitMix64;

use crate::catalog::Episode;
use crate::units::{Draw, Seed, Time};

pub(super) struct Congestion<'a>(Vec<Source<'a>>);

/// One `[[fleet.congestion]]`, and its present or next episode.
struct Source<'a> {
    episode: &'a Episode,
    stream: SplitMix64,
    from: Time,
    until: Time,
}

impl<'a> Congestion<'a> {
    pub(super) fn new(episodes: &'a [Episode], seed: Seed) -> Self {
        let source = |(index, episode): (usize, &'a Episode)| {
            let mut stream = seed.child(index as u64).stream(Draw::Congestion);
            // Random episodes begin long before the trial, so that it may start inside one.
            let cycle = episode.mean_gap.unwrap_or_default() + Time::from_secs(episode.lasts.mean());
            let from = episode
                .start
                .unwrap_or(Time::ZERO - Time::from_secs(cycle.secs() * stream.random_range(20.0..21.0)));
            Source { episode, from, until: from + episode.lasts.draw_time(&mut stream), stream }
        };
        Self(episodes.iter().enumerate().map(source).collect())
    }

    /// What is added to the latency of a request that arrives `now`.
    #[inline]
    pub(super) fn delay(&mut self, request: Seed, now: Time) -> Time {
        let mut delay = Time::ZERO;
        for (index, source) in self.0.iter_mut().enumerate() {
            while let Some(gap) = source.episode.mean_gap.filter(|_| source.until <= now) {
                source.from =
                    source.until + Time::from_secs(gap.secs() * source.stream.sample::<f64, _>(Exp1));
                source.until = source.from + source.episode.lasts.draw_time(&mut source.stream);
            }
            if (source.from..source.until).contains(&now) {
                delay += source.episode.delay.draw_time(request.child(index as u64).stream(Draw::Congestion));
            }
        }
        delay.min(Time::NEVER)
    }
}
