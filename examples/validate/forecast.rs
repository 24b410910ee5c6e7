//! One log in two halves: fitting the earlier, and forecasting the later.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use prefixsim::Scenario;
use prefixsim::compare::LoggedSetting;
use prefixsim::engine::{Outcome as Served, simulate};
use prefixsim::fit::{Field, FitResult, fit};
use prefixsim::logs::{Log, ModelLog, ReadOptions, Request};
use prefixsim::scenario::Table;
use prefixsim::sweep::run_cell;
use prefixsim::trace::Trace;

use crate::{Case, Outcome};

const TRIALS: u32 = 10;

/// What the follow-ups of a log kept, and how long its timed requests took in all.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Figures {
    pub(crate) hit_ratio: f64,
    pub(crate) kept: f64,
    pub(crate) lost: f64,
    pub(crate) total_p50: Option<f64>,
    pub(crate) total_p95: Option<f64>,
}

impl Figures {
    fn new(reuse: &prefixsim::result::ReuseShape, mut totals: Vec<f64>) -> Outcome<Self> {
        let turns = reuse.follow_ups.ok_or("the log has no follow-ups with cached counts")?;
        totals.sort_by(f64::total_cmp);
        let [total_p50, total_p95] =
            [50, 95].map(|percent| totals.get(totals.len() * percent / 100).copied());
        Ok(Self { hit_ratio: turns.hit_ratio, kept: turns.kept, lost: turns.lost, total_p50, total_p95 })
    }

    /// The errors of a forecast: differences of shares, and latencies relative to the observed.
    pub(crate) fn less(&self, observed: &Self) -> Self {
        let relative = |own: Option<f64>, observed: Option<f64>| Some(own? / observed? - 1.0);
        Self {
            hit_ratio: self.hit_ratio - observed.hit_ratio,
            kept: self.kept - observed.kept,
            lost: self.lost - observed.lost,
            total_p50: relative(self.total_p50, observed.total_p50),
            total_p95: relative(self.total_p95, observed.total_p95),
        }
    }
}

pub(crate) struct Halves {
    /// The log, with only the case's requests.
    whole: Log,
    earlier: ModelLog,
    later: ModelLog,
    provider: Option<String>,
}

impl Halves {
    /// Takes the model with the most requests under the case's retention.
    pub(crate) fn read(folder: &Path, case: &Case) -> Outcome<Self> {
        let mut whole = Log::read(&folder.join(&case.file), &ReadOptions::default())?;
        let under_retention = |model: &ModelLog| {
            part(model, |request| {
                case.retention.is_none() || model.retention(request) == case.retention.as_deref()
            })
        };
        let busiest = whole.models.iter().map(under_retention).max_by_key(|model| model.requests.len());
        let model = busiest.ok_or("the log has no requests")?;
        let mut order = HashMap::new();
        for request in &model.requests {
            let next = order.len();
            order.entry(request.conversation).or_insert(next);
        }
        if order.len() < 2 {
            return Err(format!("{} has no conversation ids to split it by", case.file).into());
        }
        let is_earlier = |request: &Request| order[&request.conversation] < order.len() / 2;
        let (earlier, later) = (part(&model, is_earlier), part(&model, |request| !is_earlier(request)));
        whole.models = vec![model];
        Ok(Self { whole, earlier, later, provider: case.provider.clone() })
    }

    fn set_provider(&self, scenario: &mut Scenario) -> prefixsim::Result<()> {
        self.provider.iter().try_for_each(|provider| scenario.set("provider", provider.as_str()))
    }

    /// Starts from `calm`, so that no value which was chosen with the later half can reach the fit.
    fn fit(&self, log: &Log) -> Outcome<FitResult> {
        let adjust = |scenario: &mut Scenario| {
            self.set_provider(scenario)?;
            scenario.set("fleet.profile", "calm")
        };
        Ok(fit(log, None, adjust, &Default::default())?)
    }

    pub(crate) fn fit_whole(&self) -> Outcome<FitResult> {
        self.fit(&self.whole)
    }

    pub(crate) fn fit_earlier(&self) -> Outcome<FitResult> {
        self.fit(&Log { models: vec![self.earlier.clone()], ..self.whole.clone() })
    }

    pub(crate) fn observed(&self) -> Outcome<Figures> {
        let reuse = prefixsim::stats::observed_reuse(&self.later, &Trace::from_log(&self.later, None, 1)?);
        Figures::new(&reuse, self.later.requests.iter().filter_map(Request::total_s).collect())
    }

    /// Simulates the later half on a fleet file's text, or on the provider's default fleet.
    pub(crate) fn forecast(&self, fleet: Option<&str>) -> Outcome<Figures> {
        let mut blind = self.later.clone();
        blind.requests.iter_mut().for_each(|request| *request = request.without_cached_tokens());
        let fleet = fleet.map(str::parse::<Table>).transpose()?;
        let adjust = |scenario: &mut Scenario| {
            self.set_provider(scenario)?;
            fleet.iter().try_for_each(|fleet| scenario.set("fleet.profile", fleet.clone()))
        };
        let setting =
            LoggedSetting::new(&blind, None, true, adjust)?.ok_or("the log's model is not built in")?;
        let mut config = setting.config.clone();
        config.loads[0].trace = Some(Arc::new(setting.trace(&blind)?));
        (config.duration, config.trials) = (blind.span() + prefixsim::units::Time::SECOND, TRIALS);

        // Latency is compared on the requests that the log timed.
        let (mut logged, mut totals) = (self.later.requests.iter(), Vec::new());
        simulate(&config, 0, &mut |_: &_, served: &Served| {
            totals.extend(logged.next().and_then(Request::total_s).map(|_| served.total.secs()));
        });
        Figures::new(&run_cell(&config, &Default::default())?.reuse, totals)
    }
}

/// Some of a log's requests, on a clock that starts with the first.
fn part(log: &ModelLog, keep: impl Fn(&Request) -> bool) -> ModelLog {
    let mut part = log.clone();
    part.requests.retain(keep);
    let first = part.requests.first().map(|first| first.arrival).unwrap_or_default();
    part.start += first;
    part.requests.iter_mut().for_each(|request| request.arrival = request.arrival - first);
    part
}

/// A fleet file with the default's routing as these fits alone would set it: the geometric mean of
/// `replicas` and `move_tokens`, and the plain mean of the two shares. Its cache rules are `calm`'s.
pub(crate) fn default_from(fits: &[&FitResult]) -> String {
    let mean = |field: Field, of: fn(f64) -> f64| {
        let values: Vec<f64> = fits.iter().filter_map(|fit| Some(of(fit.fleet.get(&field)?.value))).collect();
        (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
    };
    let counts = [Field::Replicas, Field::MoveTokens]
        .map(|field| (field, mean(field, f64::ln).map(|mean| mean.exp().round())));
    let shares = [Field::MoveChance, Field::Stray].map(|field| (field, mean(field, |share| share)));
    let line = |(field, value): (Field, Option<f64>)| Some(format!("{} = {}\n", field.name(), value?));
    counts
        .into_iter()
        .chain(shares)
        .filter_map(line)
        .fold("extends = 'calm'\n".to_owned(), |text, line| text + &line)
}
