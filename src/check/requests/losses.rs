//! Why each request reads less than it could, and whether that fails the check.

use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::Analysis;
use super::explain::{Loss, LossKind};
use super::matches::Match;
use super::prompt::Role;
use super::{cause, cost};
use crate::check::finding::{Cause, Findings, LEAST_LOSS, Severity};

/// A fault is an error if it loses this share of what the requests with its prompt could have read.
const FAILING_SHARE: f64 = 0.2;
/// The same for a loss that may be a choice: text that is left unmarked, or is in the last message.
const FAILING_SHARE_IF_MEANT: f64 = 0.5;
/// A loss as conversations open is weighed against their openings alone if its share of their cost is
/// this much of its failing share.
const COSTLY: f64 = 0.5;
/// Text is fixed, and not retrieved, if this share of the requests that diverge send it.
const FIXED_SHARE: f64 = 0.8;

/// A loss, and the share at which it is an error.
type Weighed = (Loss, Option<f64>);

/// `per_call` are the keys that are new on every call, which have a finding of their own.
pub(super) fn report(analysis: &Analysis, per_call: &FxHashSet<&str>, findings: &mut Findings) {
    let judge = Judge::new(analysis, per_call);
    let mut losses: Vec<Weighed> = Vec::new();
    for request in analysis.requests() {
        losses.extend(
            judge.divergence(request).into_iter().chain(judge.setting(request)).chain(judge.key(request)),
        );
        losses.extend(judge.breakpoints(request));
    }

    let (mut possible, mut lost) = (vec![0_u64; analysis.played.len()], FxHashMap::<_, u64>::default());
    analysis
        .requests()
        .for_each(|request| possible[analysis.family[request]] += u64::from(analysis.played[request].read));
    for (loss, failing_share) in &losses {
        let family = analysis.family[loss.request];
        possible[family] += u64::from(loss.tokens);
        *lost.entry((loss.kind.code(), family)).or_default() +=
            failing_share.map_or(0, |_| loss.tokens.into());
    }
    let fails = |(loss, failing_share): &&Weighed| {
        let family = analysis.family[loss.request];
        let share = lost[&(loss.kind.code(), family)] as f64 / possible[family] as f64;
        failing_share.is_some_and(|failing| share >= failing)
    };
    let mut failing = failing_at_openings(analysis, &losses);
    failing.extend(losses.iter().filter(fails).map(|(loss, _)| (loss.kind, analysis.family[loss.request])));
    // The largest loss of each kind is its example.
    losses.sort_by_key(|(loss, _)| std::cmp::Reverse(loss.tokens / LEAST_LOSS));
    for (loss, _) in &losses {
        let severity = Severity::error_if(failing.contains(&(loss.kind, analysis.family[loss.request])));
        let finding = findings.add((loss.kind, severity), || loss.describe(analysis, severity));
        *finding.total_tokens_lost.get_or_insert(0) += u64::from(loss.tokens);
    }
    judge.report_unshared(findings);
    judge.report_times(findings);
}

/// The kinds of loss, each with its family, that keep conversations from sharing their prompt.
///
/// Later turns read that prompt back cheaply, so a count of all tokens would hide what such a loss costs.
fn failing_at_openings(analysis: &Analysis, losses: &[Weighed]) -> FxHashSet<(LossKind, usize)> {
    #[derive(Clone, Copy, Default)]
    struct Amount {
        tokens: f64,
        usd: f64,
    }
    let traffic = analysis.traffic;
    // For each family, the tokens that its openings could read, and the cost of all its requests.
    let mut whole = vec![Amount::default(); analysis.played.len()];
    for (index, (request, played)) in traffic.requests.iter().zip(&analysis.played).enumerate() {
        let whole = &mut whole[analysis.family[index]];
        whole.tokens += if analysis.is_opening(index) { played.read.into() } else { 0.0 };
        whole.usd += cost::usd(traffic, request, played, played.read);
    }
    // Each loss is divided by its failing share, which gives the largest whole that it fails against.
    let mut lost: FxHashMap<_, Amount> = FxHashMap::default();
    for (loss, failing_share) in losses.iter().filter(|(loss, _)| analysis.is_opening(loss.request)) {
        let (request, played) = (&traffic.requests[loss.request], &analysis.played[loss.request]);
        let family = analysis.family[loss.request];
        whole[family].tokens += f64::from(loss.tokens);
        if let Some(share) = failing_share {
            let usd = |read: u32| cost::usd(traffic, request, played, read.min(request.prompt.tokens));
            let lost = lost.entry((loss.kind, family)).or_default();
            lost.tokens += f64::from(loss.tokens) / share;
            lost.usd += (usd(played.read) - usd(played.read + loss.tokens)) / share;
        }
    }
    lost.retain(|&(_, family), lost| {
        lost.tokens >= whole[family].tokens && lost.usd >= COSTLY * whole[family].usd
    });
    lost.into_keys().collect()
}

struct Judge<'a> {
    analysis: &'a Analysis<'a>,
    /// The requests that send each stable key.
    by_key: FxHashMap<&'a str, Vec<usize>>,
    /// Each request's longest match, with later requests as well as earlier ones.
    longest: Vec<Option<Match>>,
    /// How many requests send the piece that each divergence repeats.
    senders: FxHashMap<u32, usize>,
    /// How many requests of each family diverge.
    diverging: FxHashMap<usize, usize>,
}

impl<'a> Judge<'a> {
    fn new(analysis: &'a Analysis, per_call: &FxHashSet<&str>) -> Self {
        let longest = analysis.played.iter().map(|played| played.text).collect();
        let mut judge = Self {
            analysis,
            longest,
            by_key: Default::default(),
            senders: Default::default(),
            diverging: Default::default(),
        };
        for (index, request) in analysis.traffic.requests.iter().enumerate() {
            if let Some(key) = analysis.traffic.scope(request).filter(|key| !per_call.contains(key)) {
                judge.by_key.entry(key).or_default().push(index);
            }
            if let Some(found) = analysis.played[index].text
                && judge.longest[found.other].is_none_or(|known| known.tokens < found.tokens)
            {
                judge.longest[found.other] = Some(Match { other: index, ..found });
            }
            if let Some((divergence, _)) = analysis.divergences[index] {
                judge.senders.insert(divergence.repeated_piece, 0);
                *judge.diverging.entry(analysis.family[index]).or_default() += 1;
            }
        }
        if !judge.senders.is_empty() {
            for id in analysis.requests().flat_map(|request| &analysis.prompt(request).pieces) {
                judge.senders.get_mut(id).into_iter().for_each(|count| *count += 1);
            }
        }
        judge
    }

    /// The requests that send a request's key, if that is stable.
    fn key_uses(&self, request: usize) -> Option<&[usize]> {
        self.by_key.get(self.analysis.traffic.requests[request].key.as_deref()?).map(Vec::as_slice)
    }

    fn divergence(&self, request: usize) -> Option<Weighed> {
        let (divergence, cause) = self.analysis.divergences[request]?;
        let (prompt, from) = (self.analysis.prompt(request), divergence.from);
        // Keys separate reuse, so what tells one key's prompts from another's costs nothing.
        let new_key = self.key_uses(request).filter(|uses| uses[0] == request);
        if new_key.is_some()
            && matches!(cause, Cause::Id | Cause::Text | Cause::ChangedTools | Cause::RewrittenHistory)
        {
            return None;
        }
        let diverging = self.diverging[&self.analysis.family[request]];
        let is_fixed = self.senders[&divergence.repeated_piece] as f64 >= FIXED_SHARE * diverging as f64;
        let is_cached = self.analysis.traffic.usable(from.tokens) > 0;
        let is_in_last_message = from.pieces >= prompt.pieces_in(prompt.blocks_before_last_message());
        let is_reused =
            self.longest[request].is_some_and(|later| later.tokens > from.tokens + divergence.lost / 2);
        let failing_share = match cause {
            // A sample shows few of the orders that production will.
            Cause::ReorderedTools | Cause::ReorderedFields if !is_in_last_message => Some(0.0),
            _ if new_key.is_some_and(|uses| uses.len() > 1) => None,
            // Another set of tools that is used again is another agent, whose cache starts cold once.
            Cause::ChangedTools if is_reused && self.analysis.is_opening(request) => None,
            Cause::Text if !is_fixed && is_cached => None,
            _ if is_in_last_message && is_cached => is_fixed.then_some(FAILING_SHARE_IF_MEANT),
            _ => Some(FAILING_SHARE),
        };
        Some((
            Loss { request, kind: LossKind::Divergence(cause), tokens: divergence.lost, from },
            failing_share,
        ))
    }

    /// The loss between a match of `longer` tokens and what is left of it.
    fn loss(&self, request: usize, kind: LossKind, longer: u32, left: u32) -> Option<Loss> {
        let traffic = self.analysis.traffic;
        let tokens = traffic.usable(longer).saturating_sub(traffic.usable(left));
        let from = Match { tokens: longer, ..self.analysis.played[request].text? };
        (tokens >= LEAST_LOSS).then_some(Loss { request, kind, tokens, from })
    }

    fn setting(&self, request: usize) -> Option<Weighed> {
        let (played, traffic) = (&self.analysis.played[request], self.analysis.traffic);
        let found = played.text?;
        let [own, other] = [request, found.other].map(|index| &traffic.requests[index].settings);
        let setting = own.iter().zip(other).position(|(own, other)| own != other)?;
        let loss = self.loss(request, LossKind::Setting(setting), found.tokens, played.same_settings)?;
        // Between conversations each value starts cold only once, and so does a conversation's first image.
        let recurs = !self.analysis.is_opening(request) && traffic.settings().nth(setting)?.0 != "images";
        Some((loss, recurs.then_some(FAILING_SHARE)))
    }

    fn key(&self, request: usize) -> Option<Weighed> {
        let played = &self.analysis.played[request];
        let previous = self.analysis.previous_turn(request)?;
        self.key_uses(request).or(self.key_uses(previous))?;
        Some((
            self.loss(request, LossKind::KeyChanged, played.same_settings, played.same_key)?,
            Some(FAILING_SHARE),
        ))
    }

    fn breakpoints(&self, request: usize) -> Vec<Weighed> {
        let (played, traffic) = (&self.analysis.played[request], self.analysis.traffic);
        let (prompt, caching) = (self.analysis.prompt(request), &traffic.requests[request].caching);
        let mut losses = Vec::new();
        let mut read = played.read;
        let instructions = prompt.tokens_in(prompt.opening_blocks(Role::Instructions));
        if caching.implicit && caching.marked.is_empty() && instructions <= played.same_key {
            losses.extend(
                self.loss(request, LossKind::UnmarkedInstructions, instructions, read)
                    .map(|loss| (loss, None)),
            );
            read = read.max(instructions);
        }
        let is_unwritten = |block: usize| {
            let end = prompt.tokens_in(block + 1);
            let is_shared = traffic.usable(end) > read && end <= played.same_key;
            is_shared && !played.writes.iter().any(|write| write.end_tokens == end)
        };
        let kind = match () {
            () if caching.marked.is_empty() && !caching.implicit => LossKind::NoBreakpoints,
            () if played.longest_entry > read => LossKind::NotLookedUp,
            () if caching.marked.iter().any(|marked| is_unwritten(marked.block)) => LossKind::NotWritten,
            () => LossKind::Unmarked,
        };
        let is_certain = traffic.takes_breakpoints() && !traffic.is_near_minimum(played.same_key);
        let loss = self.loss(request, kind, played.same_key, read);
        losses.extend(loss.map(|loss| (loss, is_certain.then_some(FAILING_SHARE_IF_MEANT))));
        losses
    }

    /// Reports the requests that have no family, or that share barely enough.
    fn report_unshared(&self, findings: &mut Findings) {
        let (analysis, traffic) = (self.analysis, self.analysis.traffic);
        let count = analysis.played.len();
        if count == 1 {
            findings.note(
                "A model's only request is taken to share all but its last message; it takes \
             two to see what changes.",
            );
        }
        let mut has_family = vec![false; count];
        analysis.requests().filter(|&request| analysis.family[request] != request).for_each(|request| {
            (has_family[request], has_family[analysis.family[request]]) = (true, true);
        });
        let mut short = Vec::new();
        for request in analysis.requests() {
            let (prompt, from) = (analysis.prompt(request), self.shared(request));
            let loss = |kind| Loss { request, kind, tokens: traffic.usable(from.tokens), from };
            let played = &analysis.played[request];
            let reused = match has_family[request] {
                true if traffic.matching().at_breakpoints => played.read,
                true => played.same_key,
                false => from.tokens,
            };
            if prompt.uncountable.is_some_and(|first| first < from.pieces || prompt.is_partial) {
                continue;
            }
            if traffic.is_near_minimum(reused) {
                let near = Loss { from: Match { tokens: reused, ..from }, ..loss(LossKind::NearMinimum) };
                findings.add(near.kind, || near.describe(analysis, Severity::Warning));
            } else if !has_family[request] && traffic.usable(from.tokens) == 0 {
                short.push(loss(LossKind::Short));
            } else if !has_family[request]
                && !played.writes.iter().any(|write| write.end_tokens <= from.tokens)
            {
                let unmarked =
                    loss(if played.writes.is_empty() { LossKind::NoBreakpoints } else { LossKind::Unmarked });
                if traffic.matching().at_breakpoints {
                    findings.add((unmarked.kind, Severity::Warning), || {
                        unmarked.describe(analysis, Severity::Warning)
                    });
                }
            }
        }
        for loss in &short {
            let request = &traffic.requests[loss.request];
            // One long request may share its last message too. A short one may not be meant for the cache.
            let is_meant = match request.prompt.tokens < traffic.rules.min_tokens {
                true => request.key.is_some() || !request.caching.marked.is_empty(),
                false => count > 1,
            };
            let severity = Severity::error_if(is_meant && 2 * short.len() >= count);
            findings.add((loss.kind, severity), || loss.describe(analysis, severity));
        }
    }

    /// What a request shares with any other or, if it is the only one of its key, seems meant to.
    fn shared(&self, request: usize) -> Match {
        let (prompt, blocks) = (self.analysis.prompt(request), self.analysis.intended_blocks(request));
        let intended =
            Match { other: request, pieces: prompt.pieces_in(blocks), tokens: prompt.tokens_in(blocks) };
        let is_alone = self.key_uses(request).is_some_and(|uses| uses.len() == 1);
        self.longest[request].filter(|found| !is_alone || found.tokens >= intended.tokens).unwrap_or(intended)
    }

    /// Reports a family's shared text if it states the time, unless the time was seen to change.
    fn report_times(&self, findings: &mut Findings) {
        let (analysis, traffic) = (self.analysis, self.analysis.traffic);
        let mut sizes = vec![0; analysis.played.len()];
        analysis.family.iter().for_each(|&first| sizes[first] += 1);
        for request in analysis.requests() {
            if let Some((_, Cause::Timestamp)) = analysis.divergences[request] {
                sizes[analysis.family[request]] = 0;
            }
        }
        for request in analysis.requests().filter(|&request| sizes[request] > 0) {
            let (prompt, shared) = (analysis.prompt(request), self.shared(request));
            // A time in the conversation stays as it is in later turns.
            let fixed = prompt.opening_blocks(Role::Instructions).max(1).min(prompt.blocks.len());
            let end =
                if shared.pieces > prompt.pieces_in(fixed) { prompt.tokens_in(fixed) } else { shared.tokens };
            let found = (prompt.opening_blocks(Role::Tool)..fixed)
                .filter(|_| traffic.usable(end) > 0)
                .find_map(|block| {
                    let start = prompt.pieces_in(block);
                    let text = analysis.pieces.text(&prompt.pieces[start..prompt.pieces_in(block + 1)]);
                    let (at, excerpt) = cause::present_time(&text)?;
                    let tokens = prompt.tokens_in(block) + analysis.pieces.counter.count(&text[..at]);
                    Some((Match { other: request, pieces: start, tokens }, excerpt.to_owned()))
                });
            let Some((from, excerpt)) = found else { continue };
            let tokens = traffic.usable(end).saturating_sub(traffic.usable(from.tokens));
            if end >= from.tokens + LEAST_LOSS && tokens >= LEAST_LOSS {
                let loss = Loss { request, kind: LossKind::Time, tokens, from };
                let finding = findings.add(loss.kind, || loss.describe(analysis, Severity::Warning));
                finding.count += sizes[request] - 1;
                finding.text.resize(1, excerpt);
            }
        }
    }
}
