//! Plain forms and links: signing in, preferences, and a message that is sent before the WASM has loaded.

use axum::{
    Form, Router,
    extract::{Path, Query, State},
    http::{
        HeaderMap, HeaderName,
        header::{SET_COOKIE, USER_AGENT},
    },
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use model::{
    chat::{NewChat, NewPrompt},
    error::AppError,
    ids::ChatId,
    urls::{ListQuery, Urls},
};
use serde::Deserialize;
use url::form_urlencoded::byte_serialize;

use super::{
    App, SignedIn,
    guard::text,
    pages::{LANGUAGE_COOKIE, NAME_COOKIE, THEME_COOKIE, language},
};

const DAY_SECONDS: i64 = 86_400;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/auth/link", get(open_link).post(sign_in_by_link))
        .route("/auth/password", post(sign_in_by_password))
        .route("/auth/invitation", post(accept_invitation))
        .route("/auth/preferences", post(preferences))
        .route("/forms/first-password", post(first_password))
        .route("/forms/sign-out", post(sign_out))
        .route("/forms/chats", post(start_chat))
        .route("/forms/chats/{id}", post(send_prompt))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    token: String,
    name: String,
    password: String,
    text: String,
    back: String,
    /// The page to open once signed in.
    next: String,
    language: Option<String>,
    theme: Option<String>,
}

fn given(field: &str) -> Option<String> {
    Some(field.to_owned()).filter(|field| !field.is_empty())
}

/// Messengers and mail filters open links by themselves, so this only leads to a button.
async fn open_link(State(app): State<App>, viewer: Option<SignedIn>, Query(link): Query<Fields>) -> Response {
    if !app.hub.is_link_live(&link.token).await {
        return after_spent_link(viewer);
    }
    Redirect::to(&Urls.with_query("/login", &[("token", Some(link.token))])).into_response()
}

async fn sign_in_by_link(
    State(app): State<App>,
    viewer: Option<SignedIn>,
    headers: HeaderMap,
    Form(link): Form<Fields>,
) -> Response {
    let Ok(session) = app.hub.sign_in_by_link(&link.token).await else { return after_spent_link(viewer) };
    let viewer = app.hub.identify(&hub::Secret::Session(session.clone())).await;
    let has_way_in = viewer.is_ok_and(|viewer| viewer.account().has_password || viewer.account().has_single_sign_on);
    signed_in(&app, &headers, &session, if has_way_in { "/" } else { "/welcome" }).await
}

fn after_spent_link(viewer: Option<SignedIn>) -> Response {
    Redirect::to(&if viewer.is_some() { Urls.path("/") } else { Urls.login(Some("link")) }).into_response()
}

async fn sign_in_by_password(State(app): State<App>, headers: HeaderMap, Form(form): Form<Fields>) -> Response {
    let response = match app.hub.sign_in_by_password(&form.name, &form.password).await {
        Ok(session) => signed_in(&app, &headers, &session, &form.next).await,
        Err(error) => {
            let problem = if error.0 == AppError::TooManyAttempts { "attempts" } else { "password" };
            let query = [("problem", given(problem)), ("next", given(&form.next))];
            Redirect::to(&Urls.with_query("/login", &query)).into_response()
        }
    };
    remembering(&app, &form.name, response)
}

/// Has the browser keep the account's name for the sign-in page.
fn remembering(app: &App, name: &str, response: Response) -> Response {
    let name = model::text::checked_name(name).unwrap_or_default();
    let escaped = byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20");
    (AppendHeaders([cookie(app, NAME_COOKIE, &escaped, 365 * DAY_SECONDS)]), response).into_response()
}

async fn accept_invitation(State(app): State<App>, headers: HeaderMap, Form(form): Form<Fields>) -> Response {
    let problem = match app.hub.accept_invitation(&form.token, &form.name, &form.password).await.map_err(AppError::from)
    {
        Ok(session) => return remembering(&app, &form.name, signed_in(&app, &headers, &session, "/").await),
        Err(AppError::NameTaken) => "taken",
        Err(AppError::BadName) => "name",
        Err(AppError::ShortPassword) => "short",
        Err(_) => "link",
    };
    Redirect::to(&Urls.invitation(&form.token, Some(problem))).into_response()
}

async fn first_password(
    State(app): State<App>,
    viewer: SignedIn,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    done(&headers, app.hub.set_password(&viewer, "", &form.password).await.map(|()| Urls.path("/")))
}

async fn sign_out(State(app): State<App>, viewer: SignedIn, headers: HeaderMap) -> Response {
    let result = app.hub.sign_out(&viewer).await.map(|()| Urls.login(None));
    ([cookie(&app, &app.site.session_cookie, "", 0)], done(&headers, result)).into_response()
}

async fn preferences(State(app): State<App>, Form(form): Form<Fields>) -> Response {
    let chosen =
        [(LANGUAGE_COOKIE, form.language), (THEME_COOKIE, form.theme)].into_iter().filter_map(|(name, value)| {
            let value =
                value.filter(|value| value.len() < 10 && value.bytes().all(|byte| byte.is_ascii_lowercase()))?;
            Some(cookie(&app, name, &value, 365 * DAY_SECONDS))
        });
    let back = ["/settings", "/welcome"].into_iter().find(|page| *page == form.back).unwrap_or("/");
    let back = match form.back.as_str() {
        "/login" => Urls.with_query("/login", &[("token", given(&form.token)), ("next", given(&form.next))]),
        _ if !form.token.is_empty() => Urls.invitation(&form.token, None),
        _ => Urls.path(back),
    };
    (AppendHeaders(chosen), Redirect::to(&back)).into_response()
}

async fn start_chat(
    State(app): State<App>,
    viewer: SignedIn,
    headers: HeaderMap,
    Form(new): Form<NewChat>,
) -> Response {
    done(&headers, app.hub.start_chat(&viewer, new).await.map(|chat| chat_url(chat.id)))
}

async fn send_prompt(
    State(app): State<App>,
    viewer: SignedIn,
    Path(id): Path<ChatId>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    done(
        &headers,
        app.hub
            .send_prompt(&viewer, id, NewPrompt { text: form.text, ..NewPrompt::default() })
            .await
            .map(|_| chat_url(id)),
    )
}

fn chat_url(chat: ChatId) -> String {
    Urls.chat(chat, &ListQuery::default(), None)
}

/// A failure is a page of its own, so going back finds the form as it was filled in.
fn done(headers: &HeaderMap, next: hub::Result<String>) -> Response {
    match next {
        Ok(url) => Redirect::to(&url).into_response(),
        Err(hub::Error(error)) => {
            (crate::api::Problem::from(error.clone()).status(), language(headers).strings().error(&error))
                .into_response()
        }
    }
}

/// `next` is opened only if it is a page of this hub.
pub async fn signed_in(app: &App, headers: &HeaderMap, session: &str, next: &str) -> Response {
    if let Some(browser) = browser_name(text(headers, USER_AGENT).unwrap_or_default()) {
        // The session is good without a name.
        let _ = app.hub.name_browser(session, &browser).await;
    }
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let next = if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" };
    let cookie = cookie(app, &app.site.session_cookie, session, hub::SESSION_DAYS * DAY_SECONDS);
    ([cookie], Redirect::to(&Urls.path(next))).into_response()
}

/// Each browser also names those that it descends from, so the most particular names come first.
fn browser_name(user_agent: &str) -> Option<String> {
    const BROWSERS: [(&str, &str); 9] = [
        ("Edg", "Edge"),
        ("OPR/", "Opera"),
        ("YaBrowser/", "Yandex"),
        ("SamsungBrowser/", "Samsung Internet"),
        ("Firefox/", "Firefox"),
        ("FxiOS/", "Firefox"),
        ("CriOS/", "Chrome"),
        ("Chrome/", "Chrome"),
        ("Safari/", "Safari"),
    ];
    const SYSTEMS: [(&str, &str); 7] = [
        ("iPhone", "iPhone"),
        ("iPad", "iPad"),
        ("Android", "Android"),
        ("Windows", "Windows"),
        ("Macintosh", "macOS"),
        ("CrOS", "ChromeOS"),
        ("Linux", "Linux"),
    ];
    let first_of = |all: &[(&str, &'static str)]| all.iter().find(|it| user_agent.contains(it.0)).map(|it| it.1);
    let names: Vec<_> = [first_of(&BROWSERS), first_of(&SYSTEMS)].into_iter().flatten().collect();
    given(&names.join(" · "))
}

pub fn cookie(app: &App, name: &str, value: &str, seconds: i64) -> (HeaderName, String) {
    let secure = if app.site.origin.starts_with("https:") { "; Secure" } else { "" };
    (
        SET_COOKIE,
        format!(
            "{name}={value}; Path=/{}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}",
            Urls.base().trim_start_matches('/')
        ),
    )
}
