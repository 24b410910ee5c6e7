//! What the server answers: the embedded page, and what a query string shows.

use std::sync::Arc;

use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use serde_json::json;

use super::advice::Advice;
use super::answer::Answer;
use super::jobs::{Jobs, LAST_ROUND, Lane, on_own_threads};
use super::library::Library;
use super::recording::Recording;
use super::reference::Simulated;
use super::settings::Settings;
use super::view::{Address, View};
use super::{chart, guard};
use crate::report::Report;
use crate::sweep::Progress;
use crate::{Error, Result};

const SVG: &str = "image/svg+xml";

macro_rules! embed {
    ($($kind:expr => [$($name:literal),+]),+) => {
        [$($((concat!("/", $name), $kind, include_str!(concat!("page/", $name)))),+),+]
    };
}

struct App {
    library: Library,
    jobs: Jobs,
}

pub(super) fn router(library: Library) -> Router {
    let files = embed! {
        SVG => ["icon.svg"],
        "text/css; charset=utf-8" => ["base.css", "results.css", "side.css"],
        "text/javascript; charset=utf-8" => [
            "api.js", "chart.js", "controls.js", "course.js", "dom.js", "figures.js", "findings.js", "layout.js",
            "machines.js", "main.js", "marks.js", "moment.js", "pen.js", "player.js", "problem.js", "share.js",
            "state.js", "timeline.js"
        ]
    };
    let mut router = Router::new();
    for (path, kind, text) in files {
        router = router.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)));
    }
    router
        .route("/", get(page))
        .route("/api/run", get(run))
        .route("/api/recording", get(recording))
        .route("/api/plan", get(plan))
        .route("/api/chart", get(chart))
        .layer(middleware::from_fn(guard::only_local))
        .with_state(Arc::new(App { library, jobs: Jobs::new() }))
}

async fn page(State(app): State<Arc<App>>) -> Html<&'static str> {
    app.library.reload();
    Html(include_str!("page/index.html"))
}

/// `round` counts the answers that the page already has.
async fn run(State(app): State<Arc<App>>, query: RawQuery) -> Result<Response> {
    let mut settings = read(query)?;
    let round = settings.take("round").map_or(Ok(0), |text| text.parse());
    let round: u32 = round.map_err(|cause| Error::new(cause).at("round"))?;
    let lane = if round == 0 { Lane::Quick } else { Lane::Long };
    in_lane(app, lane, move |app, progress| {
        app.simulate(settings, round, progress, |shown, pin| {
            Ok(Json(Answer::new(&app.library.names, shown, pin)?).into_response())
        })
    })
    .await
}

async fn recording(State(app): State<Arc<App>>, query: RawQuery) -> Result<Response> {
    let settings = read(query)?;
    in_lane(app, Lane::Quick, |app, progress| {
        let view = View::new(&app.library, settings)?;
        Ok(Json(Recording::of(&view.study.cells[view.current_cell()], progress)?).into_response())
    })
    .await
}

async fn plan(State(app): State<Arc<App>>, query: RawQuery) -> Result<Response> {
    let settings = read(query)?;
    in_lane(app, Lane::Long, |app, progress| {
        let Address { panel, .. } = Address::read(&app.library, settings)?;
        Ok(Json(on_own_threads(|| Advice::of(&panel, progress))?).into_response())
    })
    .await
}

/// `chart` is the page's own, such as `explorer.png`, or a file of the report, such as `hit-vs-tail.svg`.
async fn chart(State(app): State<Arc<App>>, query: RawQuery) -> Result<Response> {
    let mut settings = read(query)?;
    let file = settings.take("chart").unwrap_or_default();
    in_lane(app, Lane::Long, move |app, progress| {
        app.simulate(settings, LAST_ROUND, progress, |shown, pin| {
            let mut charts = Report::of_run(&shown.figures.result).charts;
            charts.push(chart::of(shown, pin));
            let named = |name: &str| charts.iter().find(|chart| chart.name == name);
            match file.rsplit_once('.').and_then(|(name, ending)| Some((named(name)?, ending))) {
                Some((chart, "svg")) => Ok(([(CONTENT_TYPE, SVG)], chart.svg()).into_response()),
                Some((chart, "png")) => Ok(([(CONTENT_TYPE, "image/png")], chart.png()).into_response()),
                _ => Err(Error::new(format!("this run has no chart `{file}`"))
                    .suggest(&file, charts.iter().map(|chart| format!("{}.svg", chart.name)))),
            }
        })
    })
    .await
}

fn read(RawQuery(query): RawQuery) -> Result<Settings> {
    // The version only makes the page ask again when the file has changed.
    Ok(Settings::parse(&query.unwrap_or_default())?.with("version", None))
}

/// Does `job` off the server's thread.
async fn in_lane(
    app: Arc<App>,
    lane: Lane,
    job: impl FnOnce(&App, &Progress) -> Result<Response> + Send + 'static,
) -> Result<Response> {
    let own = app.clone();
    app.jobs.run(lane, move |progress| job(&own, progress)).await
}

impl App {
    /// Gives `respond` the figures of the view that `settings` describe, and those of its pin.
    fn simulate(
        &self,
        mut settings: Settings,
        round: u32,
        progress: &Progress,
        respond: impl FnOnce(Simulated, Option<Simulated>) -> Result<Response>,
    ) -> Result<Response> {
        let pin = settings.take("pin");
        let mut view = View::new(&self.library, settings)?;
        let pin = pin.map(|query| self.pinned(&query)).transpose();
        let pin = pin.unwrap_or_else(|error| {
            view.panel.notes.push(format!("The pin is dropped: {}.", error.message));
            None
        });
        let figures = self.jobs.refine(&view, round, progress)?;
        let of_pin = pin.as_ref().map(|pin| self.jobs.refine(pin, round, progress)).transpose()?;
        let pin = pin.as_ref().zip(of_pin.as_deref()).map(|(view, figures)| Simulated { view, figures });
        respond(Simulated { view: &view, figures: &figures }, pin)
    }

    /// A pin is a query string, so it only gives the result that was pinned while the files are the same.
    fn pinned(&self, query: &str) -> Result<View> {
        let mut settings = Settings::parse(query)?;
        let fingerprint = settings.take("fingerprint");
        let view = View::new(&self.library, settings)?;
        let experiment = &view.panel.changes.experiment;
        if fingerprint.is_some_and(|pinned| pinned != experiment.fingerprint) {
            let name = &experiment.name;
            return Err(Error::new(format!(
                "`{name}`, or a file that it names, has changed since it was set"
            )));
        }
        Ok(view)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let cause = Self { help: None, ..self.clone() }.to_string();
        (StatusCode::BAD_REQUEST, Json(json!({ "error": cause, "help": self.help }))).into_response()
    }
}
