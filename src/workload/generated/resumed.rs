//! The conversations that are under way when a trial begins in the steady state.
//!
//! A given moment falls in a long conversation, and in a long pause, more often than in a short one. So
//! both are drawn in proportion to their length, which takes no time however long they can be.

use rand::RngExt;
use rand_distr::Exp1;

use super::{Conversation, Generator, Resumed, SentText};
use crate::scenario::{Config, MAX_TURNS};
use crate::units::{Draw, Time};
use crate::workload::Request;

impl Generator<'_> {
    /// Each open conversation, with the time of its next turn.
    pub(in crate::workload) fn resume(&mut self, config: &Config) -> Vec<(Time, Conversation)> {
        let workload = &self.load.workload;
        let Some(now) = self.known_since.filter(|_| workload.has_turns()) else { return Vec::new() };
        let answer_s = config.fleet.overhead.mean()
            + workload.output_tokens.mean() * config.fleet.decode_tps.seconds_per_token();
        let turn_s = answer_s + workload.think_time.mean();
        // They are drawn at the peak rate, and each is kept by the rate at the time that it started.
        let peak_rpm = self.load.peak_prefix_rpm;
        let expected = peak_rpm / 60.0 / self.load.mean_turns * workload.turns.mean() * turn_s;
        let (mut stream, mut request, mut sent) =
            (self.seed.stream(Draw::Resume), Request::default(), SentText::default());
        let (mut open, mut drawn) = (Vec::new(), stream.sample::<f64, _>(Exp1));
        while drawn < expected {
            drawn += stream.sample::<f64, _>(Exp1);
            let turns = workload.turns.draw_length_biased(&mut stream);
            let turns_done = (turns * stream.random::<f64>()) as u32 + 1;
            let pause_s = match stream.random::<f64>() * turn_s < answer_s {
                true => answer_s + workload.think_time.draw(&mut stream),
                false => answer_s + workload.think_time.draw_length_biased(&mut stream),
            };
            let last_sent = now - Time::span(pause_s * stream.random::<f64>());
            self.open_conversation(&mut request.conversation);
            request.conversation.turns = (turns.round() as u32).clamp(1, MAX_TURNS);
            let Some(Ages { conversation: age, text }) =
                self.advance(&mut request, turns_done, Time::span(answer_s), now, &mut sent)
            else {
                continue;
            };
            let started = last_sent - age.min(Time::DAY * 3660);
            if stream.random::<f64>() * peak_rpm < workload.rate_at(started).0 {
                let resumed = Some(Resumed { last_used: last_sent, written_at: last_sent - text });
                let conversation = Conversation { resumed, ..request.conversation };
                open.push((now.max(last_sent + Time::span(pause_s)), conversation));
            }
        }
        open
    }

    /// Takes a conversation through so many turns, if it has more.
    fn advance(
        &self,
        request: &mut Request,
        turns: u32,
        answer: Time,
        now: Time,
        sent: &mut SentText,
    ) -> Option<Ages> {
        let (rules, mut ages, mut gap) = (&self.load.rules, Ages::default(), Time::ZERO);
        let idle = rules.idle.get().map_or(Time::NEVER, |idle| Time::from_secs(idle.mean()));
        for _ in 0..turns {
            let is_written_afresh = gap >= idle || ages.text + gap >= rules.max_age.or_never();
            ages.text = if is_written_afresh { Time::ZERO } else { ages.text + gap };
            ages.conversation = (ages.conversation + gap).min(Time::NEVER);
            self.write_turn(now, sent, request);
            let (think_time, next) = self.next_turn(request, request.output_tokens)?;
            (gap, request.conversation) = (answer + think_time, next);
        }
        Some(ages)
    }
}

/// At a conversation's latest turn: the time since it started, and since its text was last written afresh.
#[derive(Default)]
struct Ages {
    conversation: Time,
    text: Time,
}
