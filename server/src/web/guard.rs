//! Every request passes here: its Host and Origin are checked, its sender is identified, and only the few
//! public routes are let through without a sign-in.

use std::net::{IpAddr, SocketAddr};

use axum::{
    Extension,
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::CookieJar;
use hub::{Secret, Viewer};
use model::{error::AppError, urls::Urls};
use url::Url;

use super::App;
use crate::{api::Problem, cli::Serve};

const PUBLIC_PATHS: [&str; 11] = [
    "/healthz",
    "/widget.js",
    "/sw.js",
    "/manifest.webmanifest",
    "/offline",
    "/guest-socket",
    "/login",
    "/join",
    "/link",
    "/link/binary",
    "/api/v1/openapi.json",
];
const PUBLIC_PREFIXES: [&str; 4] = ["/assets/", "/auth/", WIDGET_PREFIX, "/ui/guest_"];
pub const WIDGET_PREFIX: &str = "/widget/";
/// Where a response sets none of its own.
const SAFETY_HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox allow-downloads"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
    ("vary", "accept-encoding"),
];

pub type SignedIn = Extension<Viewer>;

/// The addresses that this hub answers to.
pub struct Site {
    /// As people open it.
    pub origin: String,
    /// Browsers share cookies between ports, so two hubs on one machine need two names.
    pub session_cookie: String,
    scheme: &'static str,
    listen: IpAddr,
    public_host: Option<String>,
}

impl Site {
    pub fn new(listen: SocketAddr, options: &Serve) -> Self {
        let (public_url, scheme) =
            (options.public_url.as_ref(), if options.tls_cert.is_some() { "https" } else { "http" });
        let local =
            if listen.ip().is_unspecified() { format!("localhost:{}", listen.port()) } else { listen.to_string() };
        Self {
            origin: public_url.map_or(format!("{scheme}://{local}"), |url| url.origin().ascii_serialization()),
            session_cookie: format!("multiagent_session_{}", listen.port()),
            scheme,
            listen: listen.ip(),
            public_host: public_url.and_then(Url::host_str).map(str::to_owned),
        }
    }

    /// Another site can point its own name at this machine, but cannot be reached by this machine's address.
    fn answers_to(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host().to_ascii_lowercase();
        let is_own_address = |ip: IpAddr| ip.is_loopback() || ip == self.listen || self.listen.is_unspecified();
        name == "localhost"
            || self.public_host.as_ref() == Some(&name)
            || name.trim_matches(['[', ']']).parse().is_ok_and(is_own_address)
    }

    fn refusal(&self, request: &Request, has_token: bool) -> Option<&'static str> {
        let (host, origin) = (text(request.headers(), header::HOST), text(request.headers(), header::ORIGIN));
        let Some(host) = host.filter(|host| self.answers_to(host)) else {
            return Some("this hub does not answer to that host name; start it with --public-url");
        };
        let is_own =
            |origin: &str| origin == self.origin || origin.eq_ignore_ascii_case(&format!("{}://{host}", self.scheme));
        let acts = !request.method().is_safe() || request.headers().contains_key(header::UPGRADE);
        let has_cookie = CookieJar::from_headers(request.headers()).get(&self.session_cookie).is_some();
        match origin {
            Some(origin) if !is_own(origin) => Some("requests from other sites are refused"),
            // A browser adds the cookie by itself, and names the origin of every request that acts.
            None if acts && has_cookie && !has_token => {
                Some("a request that is signed by a cookie must carry its Origin")
            }
            _ => None,
        }
    }
}

pub async fn guard(State(app): State<App>, request: Request, next: Next) -> Response {
    let is_widget = request.uri().path().starts_with(WIDGET_PREFIX);
    let mut response = admit(&app, request, next).await;
    for (name, value) in SAFETY_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    // Its content security policy names the sites that may frame it.
    if is_widget {
        response.headers_mut().remove(header::X_FRAME_OPTIONS);
    }
    response
}

async fn admit(app: &App, mut request: Request, next: Next) -> Response {
    let token = bearer(request.headers());
    if let Some(reason) = app.site.refusal(&request, token.is_some()) {
        return Problem::new(StatusCode::FORBIDDEN, reason).into_response();
    }
    let session = CookieJar::from_headers(request.headers())
        .get(&app.site.session_cookie)
        .map(|cookie| cookie.value().to_owned());
    let identity = match token.map(Secret::Token).or(session.map(Secret::Session)) {
        Some(secret) => app.hub.identify(&secret).await.map_err(AppError::from),
        None => Err(AppError::SignedOut),
    };
    let path = request.uri().path();
    match identity {
        Ok(viewer) => _ = request.extensions_mut().insert(viewer),
        Err(_) if PUBLIC_PATHS.contains(&path) || PUBLIC_PREFIXES.iter().any(|prefix| path.starts_with(prefix)) => {}
        // A server function's caller reads the error itself.
        Err(error) if path.starts_with("/ui/") => {
            return (Problem::from(error.clone()).status(), axum::Json(error)).into_response();
        }
        Err(AppError::SignedOut) if !path.starts_with("/api/") && path != "/socket" => {
            let page = request.uri().path_and_query().filter(|page| request.method().is_safe() && *page != "/");
            return Redirect::to(&Urls.with_query("/login", &[("next", page.map(ToString::to_string))]))
                .into_response();
        }
        Err(error) => return Problem::from(error).into_response(),
    }
    next.run(request).await
}

pub fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub fn bearer(headers: &HeaderMap) -> Option<String> {
    let (scheme, token) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}
