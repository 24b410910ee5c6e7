//! What a row says, whichever format it is in: a request, or the reason that it is not one.

use super::counts::{Counts, Lifetimes};
use super::fields::{Fields, NO, Start, YES};
use super::formats::{BATCH_INPUT, Field};
use super::names::{Name, folded};
use super::request::{Event, Request};
use super::skip::Skip;
use crate::catalog::Tier;
use crate::units::Time;
use crate::{Error, Result};

const FAILURES: &[&str] =
    &["error", "failed", "failure", "fail", "timeout", "cancelled", "canceled", "throttled", "rate_limited"];
const STANDARD_TIERS: [&str; 6] = ["default", "standard", "auto", "ondemand", "standardonly", "unspecified"];

/// Hashes of the names that a request has; 0 for none.
#[derive(Clone, Copy)]
pub(super) struct Ids {
    pub(super) request: u64,
    /// The request that it follows in its conversation.
    pub(super) parent: u64,
    pub(super) key: u64,
    pub(super) conversation: u64,
    pub(super) deployment: u64,
    pub(super) machine: u64,
    pub(super) prefix: u64,
}

/// A request whose names are not yet numbered, and whose counts and time may still be corrected.
pub(super) struct Record<'n> {
    /// Its latencies, tier, event and cost.
    pub(super) request: Request,
    pub(super) counts: Counts,
    pub(super) lifetimes: Lifetimes,
    pub(super) start: Start<'n>,
    pub(super) ids: Ids,
    /// What the row sums, if it is a row of a usage export.
    pub(super) sum: Option<Sum>,
    /// A latency that was left out for want of a unit.
    pub(super) bare_latency: Option<&'n Name>,
    /// Its first-token time was that of a stream's first event, and was left out.
    pub(super) had_first_event: bool,
    /// It names a tier that has no prices here.
    pub(super) has_unknown_tier: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub(super) calls: Option<u32>,
    pub(super) period: Option<Time>,
}

/// The request, or why there is none.
#[inline]
pub(super) fn read<'n>(fields: &Fields<'_, 'n>) -> Result<Result<Record<'n>, Skip>> {
    let format = fields.format();
    if format.name == BATCH_INPUT.name {
        return Err(Error::new("these are request bodies, which have no times or token counts")
            .help("`prefixsim check` reads them"));
    }
    if let Some(skip) = skip(fields) {
        return Ok(Err(skip));
    }
    let calls = calls(fields)?;
    let is_summed = format.is_summed || calls.is_some();
    let most_calls = calls.map_or(if is_summed { u64::MAX } else { 1 }, |calls| u64::from(calls).max(1));
    let Some((counts, lifetimes)) = Counts::read(fields, most_calls)? else {
        let is_other = format.session.is_some() || (!format.inference.is_empty() && !fields.has(Field::Kind));
        return Ok(Err(if is_other { Skip::NotInference } else { Skip::NoUsage }));
    };
    let start = fields.start()?;
    let tier = tier(fields);
    let mut record = Record {
        request: Request {
            tier: tier.unwrap_or(Tier::Standard),
            event: event(fields),
            cost_usd: fields.dollars(Field::Cost).map_or(f32::NAN, |dollars| dollars as f32),
            ..Request::default()
        },
        counts,
        lifetimes,
        start,
        ids: Ids {
            request: fields.hash(Field::Id),
            parent: fields.hash(Field::Parent),
            key: fields.hash(Field::Key),
            conversation: fields.hash(Field::Conversation),
            deployment: fields.hash(Field::Deployment),
            machine: fields.hash(Field::Machine),
            prefix: fields.hash(Field::Prefix),
        },
        sum: None,
        bare_latency: None,
        had_first_event: false,
        has_unknown_tier: tier.is_none(),
    };
    if is_summed {
        let period = fields.since(start.stamp.reading, Field::End)?.filter(|period| *period > Time::ZERO);
        record.sum = Some(Sum { calls: calls.map(|calls| calls.max(1)), period });
    }
    if calls.map_or(!is_summed, |calls| calls == 1 && !format.is_summed) {
        read_latencies(fields, &mut record)?;
    }
    Ok(Ok(record))
}

fn skip(fields: &Fields) -> Option<Skip> {
    let format = fields.format();
    let is_other_kind = fields.has(Field::Kind) && !fields.is(Field::Kind, format.inference);
    let http_status = fields.text(Field::Status).and_then(|status| status.get(..3)?.parse::<u16>().ok());
    if is_other_kind || fields.text(Field::Model).is_some_and(|model| model.contains("embed")) {
        Some(Skip::NotInference)
    } else if http_status.is_some_and(|status| status >= 400)
        || fields.is(Field::Status, FAILURES)
        || fields.is(Field::Status, format.failure)
        || fields.is(Field::Success, NO)
        || (fields.has(Field::Fault)
            && !fields.is(Field::Fault, NO)
            && !fields.is(Field::Fault, &["{}", "[]"]))
    {
        Some(Skip::Failed)
    } else {
        fields.is(Field::GatewayHit, YES).then_some(Skip::GatewayCache)
    }
}

#[inline]
fn calls(fields: &Fields) -> Result<Option<u32>> {
    let Some(value) = fields.get(Field::Calls) else { return Ok(None) };
    // In a record of one request, `requests` or `request_count` is a list or a running count.
    let format = fields.format();
    let is_one_request =
        !format.marks.is_empty() || fields.get(Field::Id).is_some_and(|id| id.name.spelling != "id");
    if value.text.starts_with(['[', '{'])
        || (is_one_request && !format.is_summed && !value.meaning.is_chosen())
    {
        return Ok(None);
    }
    let calls = fields.count(Field::Calls)?.map(u32::try_from).transpose();
    calls.map_err(|_| value.error("is over the limit of 4 billion calls"))
}

/// `None` for a tier that is not known.
#[inline]
fn tier(fields: &Fields) -> Option<Tier> {
    if fields.has(Field::Batch) && !fields.is(Field::Batch, &["false", "f", "no"]) && !is_zero_flag(fields) {
        return Some(Tier::Batch);
    }
    let Some(value) = fields.get(Field::Tier) else { return Some(Tier::Standard) };
    let word = String::from_utf8(folded(value.text)).unwrap_or_default();
    let named = [("flex", Tier::Flex), ("batch", Tier::Batch), ("priority", Tier::Priority)];
    let named = named.into_iter().find(|(name, _)| word.contains(name)).map(|(_, tier)| tier);
    // A column that is called only `tier` may be about customers.
    let is_standard = STANDARD_TIERS.contains(&&*word) || value.name.spelling == "tier";
    named.or(is_standard.then_some(Tier::Standard))
}

/// A `batch` of 0 means no, whereas a `custom_id` of 0 is an id.
fn is_zero_flag(fields: &Fields) -> bool {
    fields.format().is_summed && fields.is(Field::Batch, NO)
}

#[inline]
fn event(fields: &Fields) -> Event {
    match fields.text(Field::Event) {
        None => Event::Unknown,
        _ if fields.is(Field::Event, &["user"]) => Event::User,
        _ if fields.is(Field::Event, &["tool"]) => Event::Tool,
        _ if fields.is(Field::Event, &["reset", "compact", "compaction"]) => Event::Reset,
        _ => Event::Unknown,
    }
}

#[inline]
fn read_latencies<'n>(fields: &Fields<'_, 'n>, record: &mut Record<'n>) -> Result<()> {
    let start = record.start.stamp.reading;
    let total = fields.latency(Field::Total, Field::End, start)?;
    let ttft = fields.latency(Field::Ttft, Field::FirstToken, start)?;
    // Without streaming, the first token comes with the last.
    let is_whole = fields.is(Field::Streamed, NO) || (ttft == total && fields.has(Field::FirstToken));
    let bare =
        |field, seconds: Option<f32>| fields.get(field).filter(|_| seconds.is_none()).map(|value| value.name);
    record.bare_latency = bare(Field::Ttft, ttft).or(bare(Field::Total, total));
    record.had_first_event = ttft.is_some() && !is_whole && stamps_response_created(fields);
    record.request.ttft_s = ttft.filter(|_| !is_whole && !record.had_first_event).unwrap_or(f32::NAN);
    record.request.total_s = total.or(ttft.filter(|_| is_whole)).unwrap_or(f32::NAN);
    record.request.wait_s = fields.duration(Field::Wait)?.unwrap_or(f32::NAN);
    Ok(())
}

/// A stream of the Responses API opens with `response.created`, before the model has done anything.
fn stamps_response_created(fields: &Fields) -> bool {
    let names_the_api = |field| {
        fields.text(field).is_some_and(|text| text.starts_with("resp_") || text.contains("responses"))
    };
    fields.format().stamps_first_event && [Field::Kind, Field::Api, Field::Id].into_iter().any(names_the_api)
}
