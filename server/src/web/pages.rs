//! Hands requests to Leptos, with what the pages need to know of them.

use app::{
    locales::Language,
    shell::{Visit, shell},
};
use axum::{
    body::Body,
    extract::{Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use axum_extra::extract::CookieJar;
use leptos::prelude::provide_context;

use super::{App, MAX_BODY_BYTES, assets, guard::text};

pub const LANGUAGE_COOKIE: &str = "multiagent_language";
pub const THEME_COOKIE: &str = "multiagent_theme";
pub const NAME_COOKIE: &str = "multiagent_name";
/// `boot.js` sets it.
const ZONE_COOKIE: &str = "multiagent_zone";

/// The page is sent whole, with its data in it, so it can be read without a script.
pub async fn page(State(app): State<App>, mut request: Request) -> Response {
    let mut visit = visit(&app, &request);
    if let Some(agent) = request.uri().path().strip_prefix(super::guard::WIDGET_PREFIX) {
        let sites = async { app.hub.widget_sites(agent.parse().ok()?).await.ok() }.await;
        visit.viewer = None;
        visit.framed_by = sites.filter(|sites| !sites.is_empty()).map(|sites| sites.join(" "));
    }
    if request.uri().path() == "/offline" {
        (visit.viewer, visit.is_blank) = (None, true);
    }
    // The router in the browser sees the whole path, and the two must agree.
    super::set_path(&mut request, |path| model::urls::Urls.path(path));
    leptos_axum::render_app_async_with_context(move || provide_context(visit.clone()), shell)(request).await
}

pub async fn server_function(State(app): State<App>, request: Request) -> Response {
    let visit = visit(&app, &request);
    // Leptos reads the body itself, with no limit.
    let (parts, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, MAX_BODY_BYTES).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    let request = Request::from_parts(parts, Body::from(body));
    leptos_axum::handle_server_fns_with_context(move || provide_context(visit.clone()), request).await.into_response()
}

pub fn language(headers: &header::HeaderMap) -> Language {
    chosen_language(headers)
        .unwrap_or_else(|| Language::accepted(text(headers, header::ACCEPT_LANGUAGE).unwrap_or_default()))
}

fn chosen_language(headers: &header::HeaderMap) -> Option<Language> {
    CookieJar::from_headers(headers).get(LANGUAGE_COOKIE).and_then(|cookie| Language::from_tag(cookie.value()))
}

fn visit(app: &App, request: &Request) -> Visit {
    let cookies = CookieJar::from_headers(request.headers());
    Visit {
        hub: app.hub.clone(),
        viewer: request.extensions().get().cloned(),
        chosen_language: chosen_language(request.headers()),
        language: language(request.headers()),
        theme: ["light", "dark"]
            .into_iter()
            .find(|theme| cookies.get(THEME_COOKIE).is_some_and(|it| it.value() == *theme)),
        timezone: cookies.get(ZONE_COOKIE).map(|cookie| cookie.value().to_owned()),
        build: assets::BUILD,
        has_single_sign_on: app.oidc.is_some(),
        transcribes: app.transcriber.is_some(),
        is_blank: false,
        framed_by: None,
        last_name: cookies.get(NAME_COOKIE).map(|cookie| cookie.value().to_owned()),
    }
}
