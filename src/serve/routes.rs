//! What the server answers: the embedded page, and three views of a query string.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use serde_json::json;

use super::answer::Answer;
use super::film::Film;
use super::guard;
use super::jobs::{Jobs, Lane};
use super::library::Library;
use super::settings::Settings;
use super::view::View;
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

type Pairs = Query<Vec<(String, String)>>;

pub(super) fn router(library: Library) -> Router {
    let files = embed! {
        SVG => ["icon.svg"],
        "text/css; charset=utf-8" => ["base.css", "results.css", "side.css"],
        "text/javascript; charset=utf-8" => [
            "api.js", "chart.js", "controls.js", "dom.js", "figures.js", "findings.js", "guide.js", "main.js",
            "moment.js", "pen.js", "picture.js", "player.js", "share.js", "stage.js", "state.js"
        ]
    };
    let page = ("/", "text/html; charset=utf-8", include_str!("page/index.html"));
    let mut router = Router::new();
    for (path, kind, text) in files.into_iter().chain([page]) {
        router = router.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)));
    }
    router
        .route("/api/run", get(run))
        .route("/api/film", get(film))
        .route("/api/chart", get(chart))
        .layer(middleware::from_fn(guard::only_local))
        .with_state(Arc::new(App { library, jobs: Jobs::new() }))
}

/// `seen` is the trials of the answer that the page already has.
async fn run(State(app): State<Arc<App>>, Query(pairs): Pairs) -> Result<Response> {
    let mut settings = Settings::new(pairs)?;
    let seen: u32 = settings
        .take("seen")
        .map_or(Ok(0), |text| text.parse())
        .map_err(|cause| Error::new(cause).at("seen"))?;
    let lane = if seen == 0 { Lane::Quick } else { Lane::Long };
    look(app, lane, settings, move |app, view, progress| {
        let result = app.jobs.refine(view, seen, progress)?;
        Ok(Json(Answer::new(&app.library, view, &result)?).into_response())
    })
    .await
}

async fn film(State(app): State<Arc<App>>, Query(pairs): Pairs) -> Result<Response> {
    look(app, Lane::Quick, Settings::new(pairs)?, |_, view, progress| {
        Ok(Json(Film::of(&view.study.cells[view.current], progress)?).into_response())
    })
    .await
}

/// `chart` is the file's name in a report, such as `hit-vs-tail.png`.
async fn chart(State(app): State<Arc<App>>, Query(pairs): Pairs) -> Result<Response> {
    let mut settings = Settings::new(pairs)?;
    let file = settings.take("chart").unwrap_or_default();
    look(app, Lane::Long, settings, move |app, view, progress| {
        let report = Report::of_run(&*app.jobs.refine(view, view.all_trials, progress)?);
        match file.rsplit_once('.').and_then(|(name, ending)| Some((report.chart(name)?, ending))) {
            Some((chart, "svg")) => Ok(([(CONTENT_TYPE, SVG)], chart.svg()).into_response()),
            Some((chart, "png")) => Ok(([(CONTENT_TYPE, "image/png")], chart.png()).into_response()),
            _ => Err(Error::new(format!("this run has no chart `{file}`"))
                .suggest(&file, report.charts.iter().map(|chart| format!("{}.svg", chart.name)))),
        }
    })
    .await
}

/// Does `job` with the view that `settings` describe, off the server's thread.
async fn look(
    app: Arc<App>,
    lane: Lane,
    settings: Settings,
    job: impl FnOnce(&App, &View, &Progress) -> Result<Response> + Send + 'static,
) -> Result<Response> {
    let own = app.clone();
    app.jobs.run(lane, move |progress| job(&own, &View::new(&own.library, settings)?, progress)).await
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let cause = Self { help: None, ..self.clone() }.to_string();
        (StatusCode::BAD_REQUEST, Json(json!({ "error": cause, "help": self.help }))).into_response()
    }
}
