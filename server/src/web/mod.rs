//! The HTTP server.

mod assets;
mod forms;
mod guard;
mod installable;
mod nodes;
mod oidc;
mod pages;
mod socket;
mod tls;

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Router,
    extract::{DefaultBodyLimit, Request, State},
    http::StatusCode,
    middleware,
    routing::{get, post},
    serve::ListenerExt,
};
pub use guard::{SignedIn, Site};
use hub::Hub;
use model::urls::Urls;
pub use oidc::Oidc;
pub use pages::language;
pub use tls::Tls;
use tokio::net::TcpListener;
use tower_http::{CompressionLevel, compression::CompressionLayer};

use crate::{
    api::Transcriber,
    health::{DatabaseLock, is_healthy},
    push::Pusher,
};

/// Room for the longest prompt, however it is escaped.
const MAX_BODY_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct App {
    pub hub: Arc<Hub>,
    site: Arc<Site>,
    lock: DatabaseLock,
    oidc: Option<Arc<Oidc>>,
    pub pusher: Arc<Pusher>,
    pub transcriber: Option<Arc<Transcriber>>,
}

pub async fn serve(
    listener: TcpListener,
    tls: Option<Tls>,
    oidc: Option<Oidc>,
    transcriber: Option<Transcriber>,
    hub: Arc<Hub>,
    site: Site,
    lock: DatabaseLock,
) -> Result<()> {
    any_spawner::Executor::init_tokio()?;
    let pusher = Pusher::start(hub.clone(), site.origin.clone()).await?;
    let app = App {
        hub,
        lock,
        site: Arc::new(site),
        oidc: oidc.map(Arc::new),
        pusher,
        transcriber: transcriber.map(Arc::new),
    };
    let pages = Router::new()
        .route("/ui/{function}", post(pages::server_function))
        .route("/assets/{build}/{name}", get(assets::asset))
        .fallback(get(pages::page))
        .layer(CompressionLayer::new().quality(CompressionLevel::Precise(4)));
    let router = pages
        .route("/healthz", get(health))
        .route("/socket", get(socket::upgrade))
        .route("/guest-socket", get(socket::upgrade_guest))
        .route("/widget.js", get(assets::widget_script))
        .route("/sw.js", get(installable::service_worker))
        .route("/manifest.webmanifest", get(installable::manifest))
        .route(crate::link::PATH, get(nodes::upgrade))
        .route("/link/binary", get(nodes::binary))
        .route("/auth/oidc", get(oidc::begin))
        .route("/auth/oidc/callback", get(oidc::finish))
        .merge(forms::routes())
        .merge(crate::api::routes())
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(app.clone(), guard::guard))
        .with_state(app);
    // Around the router, because its own layers run once the route is chosen.
    let router = Router::new().fallback_service(router).layer(middleware::map_request(without_base));
    // Without this, a streamed fragment can wait 40 ms for the one before it to be acknowledged.
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    match tls {
        Some(tls) => Ok(axum::serve(tls.around(listener), router).await?),
        None => Ok(axum::serve(listener, router).await?),
    }
}

async fn health(State(app): State<App>) -> (StatusCode, &'static str) {
    match is_healthy(&app.hub, &app.lock).await {
        true => (StatusCode::OK, "ok"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer"),
    }
}

/// A proxy may pass the sub-path on, or take it off itself.
async fn without_base(mut request: Request) -> Request {
    set_path(&mut request, |path| Urls.inner(path).to_owned());
    request
}

fn set_path(request: &mut Request, change: impl FnOnce(&str) -> String) {
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    if let Ok(uri) = (change(request.uri().path()) + &query).parse() {
        *request.uri_mut() = uri;
    }
}
