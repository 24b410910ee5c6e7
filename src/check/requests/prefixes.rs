//! What each prompt shares with the others, and what it could have shared.
//!
//! Two prompts should match if much of the text after their first difference is the same again.

use rustc_hash::{FxHashMap, FxHashSet};

use super::pieces::{Id, SHORTEST, alike};
use super::{Traffic, cause};
use crate::check::{Cause, Code, Finding, Findings, LEAST_LOSS, Severity, UNMARKABLE, cached};

/// A run of this many tokens is not repeated by chance.
const RUN: usize = 8;

/// A request beside another, and how many pieces they start with alike. One that has no other
/// stands beside itself.
#[derive(Clone, Copy)]
struct Pair {
    request: usize,
    other: usize,
    same: usize,
}

/// When a fault is an error.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fails {
    Always,
    /// If it hits half of the requests that have this prompt.
    IfUsual,
    Never,
}

pub(super) fn check(traffic: &Traffic, per_call: &FxHashSet<&str>, findings: &mut Findings) {
    let requests = &traffic.requests;
    let (earlier, best) = traffic.longest_matches();
    let mut key_uses: FxHashMap<&str, usize> = FxHashMap::default();
    let stable_key = |index: usize| requests[index].key.as_deref().filter(|key| !per_call.contains(key));
    // The first request of each one's kind of prompt, and the last request that had each piece.
    let mut family: Vec<usize> = (0..requests.len()).collect();
    let mut holders = vec![None; traffic.pieces.count()];
    let mut is_explained = vec![false; requests.len()];
    let mut faults = Vec::new();

    for (index, &pair) in earlier.iter().enumerate() {
        let opens_key = stable_key(index)
            .is_some_and(|key| *key_uses.entry(key).and_modify(|uses| *uses += 1).or_insert(1) == 1);
        if index > 0 && traffic.is_cacheable(pair) {
            family[index] = family[pair.other];
            (is_explained[index], is_explained[pair.other]) = (true, true);
            faults.extend(traffic.unmarked(pair).map(|fails| (Code::BreakpointMissing, None, fails, pair)));
        }
        if let Some(pair) = traffic.should_match(pair, &holders) {
            family[index] = family[pair.other];
            (is_explained[index], is_explained[pair.other]) = (true, true);
            let cause = cause::of(&traffic.pieces, traffic.prompts(pair));
            // Keys separate reuse, so what tells one key's prompts from another's costs nothing.
            if !(opens_key && matches!(cause, Cause::Id | Cause::Text | Cause::ChangedTools)) {
                faults.push((Code::PrefixDiverges, Some(cause), traffic.weigh(pair, cause), pair));
            }
        }
        traffic.ids(index).iter().for_each(|&id| holders[id as usize] = Some(index));
    }

    let mut short = Vec::new();
    for mut pair in best.into_iter().filter(|pair| !is_explained[pair.request]) {
        let prompt = &requests[pair.request].prompt;
        let is_alone = requests.len() == 1 || stable_key(pair.request).is_some_and(|key| key_uses[key] == 1);
        if is_alone && (pair.other == pair.request || prompt.lead() > pair.same) {
            pair = Pair { other: pair.request, same: prompt.lead(), ..pair };
        }
        if prompt.uncountable.is_some_and(|from| from <= pair.same) {
            findings.note(
                "Prefixes that hold images, files or context stored by the provider cannot be counted.",
            );
        } else if traffic.is_cacheable(pair) {
            faults
                .extend(traffic.unmarked(pair).map(|_| (Code::BreakpointMissing, None, Fails::Never, pair)));
        } else {
            short.push(pair);
        }
    }
    if requests.len() == 1 {
        findings.note("A model's only request is taken to share all but its last message; it takes two to see what changes.");
    }

    let (mut sizes, mut hit) = (vec![0; requests.len()], FxHashMap::<_, usize>::default());
    family.iter().for_each(|&first| sizes[first] += 1);
    faults.iter().for_each(|(code, _, _, pair)| *hit.entry((*code, family[pair.request])).or_default() += 1);
    for (code, cause, fails, pair) in faults {
        let first = family[pair.request];
        let is_usual = 2 * hit[&(code, first)] >= sizes[first];
        let severity = Severity::error_if(fails == Fails::Always || (fails == Fails::IfUsual && is_usual));
        findings.add((code, severity, cause), || match cause {
            Some(cause) => traffic.describe_divergence(pair, cause, severity),
            None => traffic.describe_unmarked(pair, severity),
        });
    }
    for &pair in &short {
        let is_long = traffic.pieces.reach(traffic.ids(pair.request), traffic.least());
        // One long request may share its last message too; a short one without a key asks for no cache.
        let is_loss = if is_long { requests.len() > 1 } else { requests[pair.request].key.is_some() };
        let severity = Severity::error_if(is_loss && 2 * short.len() >= requests.len());
        findings.add((Code::PrefixShort, severity), || traffic.describe_short(pair, severity));
    }
}

impl Traffic<'_> {
    fn least(&self) -> usize {
        self.rules.min_tokens as usize
    }

    fn ids(&self, request: usize) -> &[Id] {
        &self.requests[request].prompt.pieces
    }

    fn prompts(&self, pair: Pair) -> [&super::Prompt; 2] {
        [pair.request, pair.other].map(|index| &self.requests[index].prompt)
    }

    /// Each request's longest match among the earlier ones, and among all. The prompts form a tree, in
    /// which each branches off an earlier one.
    fn longest_matches(&self) -> (Vec<Pair>, Vec<Pair>) {
        let mut branches = FxHashMap::default();
        let (mut earlier, mut best) = (Vec::new(), Vec::<Pair>::new());
        for request in 0..self.requests.len() {
            let (ids, mut other, mut same) = (self.ids(request), 0, 0);
            while other != request {
                same += alike(&ids[same..], &self.ids(other)[same..]);
                match ids.get(same).map(|&id| *branches.entry((other, same, id)).or_insert(request)) {
                    Some(branch) if branch != request => other = branch,
                    _ => break,
                }
            }
            earlier.push(Pair { request, other, same });
            best.push(Pair { request, other, same });
            if same >= best[other].same {
                best[other] = Pair { request: other, other: request, same };
            }
        }
        (earlier, best)
    }

    fn shared_tokens(&self, pair: Pair) -> usize {
        let other = self.ids(pair.other);
        self.pieces.shared_tokens(
            self.ids(pair.request),
            if pair.other == pair.request { &other[..pair.same] } else { other },
        )
    }

    fn is_cacheable(&self, pair: Pair) -> bool {
        let shared = &self.ids(pair.request)[..pair.same];
        // The first pieces that differ may still start alike, but not for long.
        self.pieces.reach(shared, self.least())
            || (self.pieces.reach(shared, self.least() / 2) && self.shared_tokens(pair) >= self.least())
    }

    /// An earlier request that starts as much alike as any and has much the same text after that too.
    fn should_match(&self, pair: Pair, holders: &[Option<usize>]) -> Option<Pair> {
        let (shared, rest) = self.ids(pair.request).split_at(pair.same);
        let telling = || rest.iter().filter(|&&id| self.pieces.text(id).len() >= SHORTEST);
        let seen: Vec<usize> = telling().filter_map(|&id| holders[id as usize]).collect();
        let repeated = |other: usize| {
            let mut left: FxHashMap<Id, i32> = FxHashMap::default();
            self.ids(other).strip_prefix(shared)?.iter().for_each(|&id| *left.entry(id).or_default() += 1);
            let take =
                |id: &Id| left.get_mut(id).is_some_and(|count| std::mem::replace(count, *count - 1) > 0);
            Some((Pair { other, ..pair }, telling().copied().filter(take).collect::<Vec<_>>()))
        };
        let rivals = [pair.other, *seen.get(seen.len() / 2)?].into_iter().filter_map(repeated);
        let (pair, ids) = rivals.max_by_key(|(_, ids)| self.pieces.bytes(ids))?;
        (self.pieces.reach(&ids, LEAST_LOSS) && self.pieces.reach(&[shared, &ids].concat(), self.least()))
            .then_some(pair)
    }

    fn weigh(&self, pair: Pair, cause: Cause) -> Fails {
        let is_in_question = pair.same >= self.requests[pair.request].prompt.lead();
        // Retrieved documents, trimmed histories and users' own words repeat text like this by design.
        let may_be_meant = is_in_question || matches!(cause, Cause::Text | Cause::ChangedTools);
        match cause {
            _ if may_be_meant && self.is_cacheable(pair) => Fails::Never,
            Cause::ReorderedTools | Cause::ReorderedFields => Fails::Always,
            _ => Fails::IfUsual,
        }
    }

    /// The last breakpoint in what a pair shares that is deep enough to count, or 0.
    fn last_mark(&self, pair: Pair) -> usize {
        let marks = self.prompts(pair).into_iter().flat_map(|prompt| {
            prompt.marks.iter().copied().chain(prompt.marks_its_end.then_some(prompt.pieces.len()))
        });
        let last = marks.filter(|&mark| mark <= pair.same).max();
        last.filter(|&mark| self.pieces.reach(&self.ids(pair.request)[..mark], self.least())).unwrap_or(0)
    }

    fn unmarked(&self, pair: Pair) -> Option<Fails> {
        match self.model.breakpoints.then(|| self.last_mark(pair))? {
            0 if self.model.takes_breakpoints(self.deployment) => Some(Fails::IfUsual),
            0 => Some(Fails::Never),
            mark => self
                .pieces
                .reach(&self.ids(pair.request)[mark..pair.same], self.least())
                .then_some(Fails::Never),
        }
    }

    /// Gives a finding the place at which a pair parts.
    fn at_parting(&self, pair: Pair, finding: Finding) -> Finding {
        let request = &self.requests[pair.request];
        let excerpts =
            (pair.other != pair.request).then(|| cause::excerpts(&self.pieces, self.prompts(pair)).0);
        let finding = Finding {
            token_offset: Some(self.shared_tokens(pair)),
            text: excerpts.map(Vec::from).unwrap_or_default(),
            ..finding
        };
        self.at(request, request.prompt.field(pair.same), finding)
    }

    fn describe_divergence(&self, pair: Pair, cause: Cause, severity: Severity) -> Finding {
        let shared = self.shared_tokens(pair);
        let [own, other] = [pair.request, pair.other]
            .map(|index| self.pieces.tokens(self.ids(index)).skip(shared).collect::<Vec<_>>());
        let runs: FxHashSet<&[u32]> = other.windows(RUN).collect();
        let mut is_repeated = vec![false; own.len()];
        for (start, _) in own.windows(RUN).enumerate().filter(|(_, run)| runs.contains(run)) {
            is_repeated[start..start + RUN].fill(true);
        }
        let repeated = is_repeated.into_iter().filter(|is| *is).count().min(other.len());
        let lost = cached(&self.rules, shared + repeated) - cached(&self.rules, shared);
        let message = format!(
            "the prompt parts from that of line {} at token {shared}, likely at {}, which loses {lost} cached tokens",
            self.requests[pair.other].line,
            cause.phrase()
        );
        let help = match cause {
            Cause::ReorderedTools => "sort the tools by name",
            Cause::ReorderedFields => "write JSON with its fields in a fixed order",
            Cause::ChangedTools => "send the same tools every time, and narrow them with `tool_choice`",
            Cause::Whitespace => "build the prompt the same way every time",
            _ => "move what changes after the text that stays the same",
        };
        let finding = Finding::new(Code::PrefixDiverges, severity, message, help);
        self.at_parting(pair, Finding { cause: Some(cause), tokens_lost: Some(lost), ..finding })
    }

    fn describe_short(&self, pair: Pair, severity: Severity) -> Finding {
        let (shared, least) = (self.shared_tokens(pair), self.least());
        let message = format!("the shared prefix has {shared} tokens, under the {least} that caching needs");
        let help =
            "put more of what requests share at the start of the prompt, ahead of anything that changes";
        self.at_parting(pair, Finding::new(Code::PrefixShort, severity, message, help))
    }

    fn describe_unmarked(&self, pair: Pair, severity: Severity) -> Finding {
        let (request, shared) = (&self.requests[pair.request], self.shared_tokens(pair));
        let lost = shared - self.pieces.tokens(&request.prompt.pieces[..self.last_mark(pair)]).count();
        let message = format!(
            "no breakpoint marks the end of a shared prefix of {shared} tokens, so {lost} of them are not reused"
        );
        let help = match self.model.takes_breakpoints(self.deployment) {
            true => r#"end a content block there, with "prompt_cache_breakpoint": {"mode": "explicit"}"#,
            false => UNMARKABLE,
        };
        let finding = Finding::new(Code::BreakpointMissing, severity, message, help);
        // The frame of the next message is shared too, but the mark belongs on the last shared text.
        let last_text =
            request.prompt.pieces[..pair.same].iter().rposition(|&id| self.pieces.text(id).len() >= SHORTEST);
        let field = request.prompt.field(last_text.unwrap_or(0));
        self.at(request, field, Finding { token_offset: Some(shared), tokens_lost: Some(lost), ..finding })
    }
}
