//! Which request continues which, and how far short of the turn before a whole hit may end.
//!
//! The simulator's trace takes history to be resent only where hits show it. A diagnosis must also
//! see the history that never hit, so it goes by the prompts' growth.

use smallvec::SmallVec;

use super::row::{quantile, share};
use crate::logs::{Event, ModelLog, Request};

/// How many threads of one conversation, such as sub-agents, are followed at once.
const MOST_THREADS: usize = 8;
/// Sessions resend their history if this share of their prompts are longer than the one before...
const GROWING: f64 = 0.75;
/// ...or if this share found the one before cached.
const CONFIRMED: f64 = 0.3;
/// The end of a prompt, which closes the last message, need not be repeated by the next turn.
const CLOSING_TOKENS: u32 = 192;
/// The grids of cached lengths that are looked for, and how many turns it takes to show one.
const GRIDS: [u32; 5] = [4096, 2048, 1024, 512, 256];
const TURNS_FOR_A_GRID: usize = 20;

pub(super) struct Turns {
    /// For each request, the one that it continues.
    earlier: Vec<Option<u32>>,
    /// A hit that ends no further than this before the text that it repeats is whole.
    pub slack: u32,
    /// How far short a whole hit usually ends.
    pub usual_shortfall: u32,
}

impl Turns {
    /// `apps` numbers each request's application, and `step` is the model's documented grid.
    pub(super) fn new(log: &ModelLog, apps: &[u32], step: u32) -> Self {
        let earlier = if log.clock.is_summed { vec![None; apps.len()] } else { link(log, apps) };
        let pairs = || {
            let linked = log.requests.iter().zip(&earlier);
            linked.filter_map(|(request, earlier)| Some((&log.requests[(*earlier)? as usize], request)))
        };
        let slack = grid(pairs()).unwrap_or(step) + CLOSING_TOKENS;
        let mut shortfalls: Vec<u32> = pairs()
            .filter_map(|(before, request)| shortfall(before, request))
            .filter(|tokens| *tokens <= slack)
            .collect();
        Self { slack, usual_shortfall: quantile(&mut shortfalls, 0.5), earlier }
    }

    pub(super) fn earlier(&self, request: usize) -> Option<usize> {
        self.earlier[request].map(|index| index as usize)
    }
}

fn shortfall(before: &Request, request: &Request) -> Option<u32> {
    request.cached_tokens().map(|cached| before.input_tokens.saturating_sub(cached))
}

/// Whether a request's hit ends about where an earlier prompt, or its answer, does.
fn found(before: &Request, request: &Request) -> bool {
    let longest = before.input_tokens.saturating_add(before.output_tokens);
    let ends = before.input_tokens.saturating_sub(CLOSING_TOKENS).max(1)..=longest;
    request.cached_tokens().is_some_and(|cached| ends.contains(&cached))
}

fn link(log: &ModelLog, apps: &[u32]) -> Vec<Option<u32>> {
    let requests = &log.requests;
    let has_ids = log.has_conversations();
    let session = |request: &Request| if has_ids { request.conversation } else { request.key } as usize;
    let sessions = requests.iter().map(session).max().unwrap_or(0) + 1;
    let resends = resends_history(requests, apps, session, sessions, has_ids);
    let length = |index: u32| requests[index as usize].input_tokens;
    let mut threads = vec![SmallVec::<[u32; 4]>::new(); sessions];
    let continued = |((index, request), app): ((u32, &Request), &u32)| {
        if session(request) == 0 || !resends[*app as usize] {
            return None;
        }
        let threads = &mut threads[session(request)];
        if request.event == Event::Reset {
            threads.clear();
        }
        // Threads are in order of use. The one that was found cached is the likeliest, then the
        // latest if this prompt is not much longer, and then the longest.
        let likeliest = (0..threads.len())
            .filter(|&thread| length(threads[thread]) <= request.input_tokens)
            .max_by_key(|&thread| {
                let before = &requests[threads[thread] as usize];
                let is_near = request.input_tokens - before.input_tokens <= before.input_tokens / 2;
                (found(before, request), is_near && thread + 1 == threads.len(), before.input_tokens)
            });
        // A prompt a little shorter than the latest has had something cut, such as past reasoning. It
        // takes that thread's place, but how much of it is repeated is not known.
        let is_trimmed = threads.last().is_some_and(|latest| {
            (request.input_tokens + 1..=request.input_tokens / 3 * 4).contains(&length(*latest))
        }) && likeliest
            .is_none_or(|thread| !found(&requests[threads[thread] as usize], request));
        if is_trimmed {
            threads.pop();
        }
        let earlier = likeliest.filter(|_| !is_trimmed).map(|thread| threads.remove(thread));
        if threads.len() == MOST_THREADS {
            threads.remove(0);
        }
        threads.push(index);
        earlier
    };
    (0..).zip(requests).zip(apps).map(continued).collect()
}

/// For each application. One may put a session id on questions that it sends afresh.
fn resends_history(
    requests: &[Request],
    apps: &[u32],
    session: impl Fn(&Request) -> usize,
    sessions: usize,
    has_ids: bool,
) -> Vec<bool> {
    #[derive(Clone, Copy, Default)]
    struct Pairs {
        all: u64,
        growing: u64,
        confirmed: u64,
    }
    let mut by_app = vec![Pairs::default(); apps.iter().max().map_or(0, |most| *most as usize + 1)];
    let mut last: Vec<Option<&Request>> = vec![None; sessions];
    for (request, app) in requests.iter().zip(apps).filter(|(request, _)| session(request) != 0) {
        let Some(before) = last[session(request)].replace(request) else { continue };
        let pairs = &mut by_app[*app as usize];
        let grows = request.input_tokens > before.input_tokens;
        // Among short questions, a hit on the shared prefix also ends near the prompt before.
        let advances = request.cached_tokens() > before.cached_tokens();
        pairs.all += 1;
        pairs.growing += u64::from(grows);
        pairs.confirmed += u64::from(has_ids && grows && advances && found(before, request));
    }
    let resends = |pairs: Pairs| {
        // Half of all unrelated prompts grow by chance, so a key must do clearly better than that.
        let is_clear = has_ids || pairs.growing as f64 > pairs.all as f64 / 2.0 + (pairs.all as f64).sqrt();
        is_clear && share(pairs.growing, pairs.all) >= GROWING
            || share(pairs.confirmed, pairs.all) >= CONFIRMED
    };
    by_app.into_iter().map(resends).collect()
}

/// The grid that the log's cached counts lie on, which is often not the documented one. On a grid,
/// hits advance by its multiples, and end anywhere within one step of the turn before.
fn grid<'a>(pairs: impl Iterator<Item = (&'a Request, &'a Request)>) -> Option<u32> {
    let (advances, shortfalls): (Vec<u32>, Vec<u32>) = pairs
        .filter_map(|(before, request)| {
            let earlier_hit = before.cached_tokens().filter(|cached| *cached > 0)?;
            let advance = request.cached_tokens()?.checked_sub(earlier_hit).filter(|tokens| *tokens > 0)?;
            Some((advance, shortfall(before, request)?))
        })
        .unzip();
    let count = |values: &[u32], test: &dyn Fn(u32) -> bool| {
        values.iter().filter(|value| test(**value)).count() as u64
    };
    let fits = |&grid: &u32| {
        let multiples = count(&advances, &|advance| (advance + grid / 8) % grid <= grid / 4);
        let in_middle = count(&shortfalls, &|tokens| (grid / 4..grid / 4 * 3).contains(&tokens));
        share(multiples, advances.len() as u64) >= 0.7
            && share(in_middle, count(&shortfalls, &|tokens| tokens <= grid)) >= 0.25
    };
    (advances.len() >= TURNS_FOR_A_GRID).then(|| GRIDS.into_iter().find(fits).unwrap_or(0))
}
