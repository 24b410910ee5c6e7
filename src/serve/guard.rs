//! Keeps other sites out: loopback alone does not stop a page in the same browser, or DNS rebinding.

use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) async fn only_local(request: Request, next: Next) -> Response {
    if let Some(reason) = foreign(&request) {
        return (StatusCode::FORBIDDEN, reason).into_response();
    }
    let mut response = next.run(request).await;
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY)),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    response
}

fn foreign(request: &Request) -> Option<&'static str> {
    let text = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text("host").unwrap_or_default();
    // Any port will do, so that the page works through a tunnel.
    let name =
        host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    if !["127.0.0.1", "localhost", "[::1]"].iter().any(|local| name.eq_ignore_ascii_case(local)) {
        return Some(
            "Refused: the Host header is not this machine. Open the explorer at 127.0.0.1 or localhost.\n",
        );
    }
    if text("origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
        return Some("Refused: the Origin header is another site's.\n");
    }
    // Another site may link to the page, but not start work with an image, which sends no Origin.
    let from_elsewhere = text("sec-fetch-site").is_some_and(|site| !["same-origin", "none"].contains(&site));
    (from_elsewhere && request.uri().path() != "/").then_some("Refused: another site made this request.\n")
}
