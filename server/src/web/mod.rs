//! The HTTP server.

mod assets;
mod forms;
mod guard;
mod pages;
mod socket;

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Router,
    extract::DefaultBodyLimit,
    middleware,
    routing::{get, post},
    serve::ListenerExt,
};
pub use guard::{SignedIn, Site};
use hub::Hub;
use tokio::net::TcpListener;
use tower_http::{CompressionLevel, compression::CompressionLayer};

/// Room for the longest prompt, however it is escaped.
const MAX_BODY_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct App {
    pub hub: Arc<Hub>,
    site: Arc<Site>,
}

pub async fn serve(listener: TcpListener, hub: Arc<Hub>, site: Site) -> Result<()> {
    any_spawner::Executor::init_tokio()?;
    let app = App { hub, site: Arc::new(site) };
    let pages = Router::new()
        .route("/ui/{function}", post(pages::server_function))
        .fallback(get(pages::page))
        .layer(CompressionLayer::new().quality(CompressionLevel::Precise(4)));
    let router = pages
        .route("/healthz", get("ok"))
        .route("/assets/{build}/{name}", get(assets::asset))
        .route("/socket", get(socket::upgrade))
        .merge(forms::routes())
        .merge(crate::api::routes())
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(app.clone(), guard::guard))
        .with_state(app);
    // Without this, a streamed fragment can wait 40 ms for the one before it to be acknowledged.
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    Ok(axum::serve(listener, router).await?)
}
