//! Where remote nodes dial in, and fetch the binary. Both take a node's secret, and no sign-in.

use axum::{
    extract::{Query, State, WebSocketUpgrade, ws::Message},
    http::{HeaderMap, HeaderName, StatusCode},
    response::{AppendHeaders, IntoResponse, Response},
};
use futures::{SinkExt, StreamExt, future::ready};
use model::error::AppError;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::{
    App,
    guard::{bearer, text},
};
use crate::{
    api::Problem,
    link::{CREDENTIAL_HEADER, NODE_HEADER, PIECE_BYTES, VERSION_HEADER, carry, version},
};

pub async fn upgrade(State(app): State<App>, headers: HeaderMap, upgrade: WebSocketUpgrade) -> Response {
    ([(VERSION_HEADER, version())], admit(app, &headers, upgrade).await).into_response()
}

async fn admit(app: App, headers: &HeaderMap, upgrade: WebSocketUpgrade) -> Result<Response, Problem> {
    let given = |name| text(headers, HeaderName::from_static(name)).unwrap_or_default();
    // Before a join key is spent.
    if given(VERSION_HEADER) != version() {
        return Err(Problem::new(
            StatusCode::CONFLICT,
            format!("a node must be MultiAgent {}, as the hub is", version()),
        ));
    }
    let node = given(NODE_HEADER).parse().map_err(|_| AppError::SignedOut)?;
    let secret = bearer(headers).unwrap_or_default();
    if app.hub.is_machine_suspended(&secret).await.unwrap_or(false) {
        return Err(Problem::new(StatusCode::LOCKED, "the account that this machine belongs to is disabled"));
    }
    let (admission, credential) = app.hub.admit_node(node, &secret).await?;
    let response = upgrade.read_buffer_size(8192).max_message_size(PIECE_BYTES).on_upgrade(|socket| async move {
        let ((to_node, outgoing), (incoming, from_node)) = (mpsc::channel(16), mpsc::channel(16));
        let (sink, stream) = socket.split();
        let sink = sink.with(|piece: Vec<u8>| ready(Ok::<_, axum::Error>(Message::binary(piece))));
        let pieces = stream.map(|message| {
            message.ok().map(|it| if let Message::Binary(piece) = it { piece.into() } else { Vec::new() })
        });
        let carrying = tokio::spawn(carry((sink, pieces), outgoing, incoming));
        // It logs its own failure.
        let _ = app.hub.serve_node(admission, to_node, from_node).await;
        carrying.abort();
    });
    Ok((AppendHeaders(credential.map(|secret| (CREDENTIAL_HEADER, secret))), response).into_response())
}

#[derive(Deserialize)]
pub struct Platform {
    /// As `uname -s` and `uname -m` print them.
    os: String,
    arch: String,
}

pub async fn binary(
    State(app): State<App>,
    headers: HeaderMap,
    Query(asked): Query<Platform>,
) -> Result<Vec<u8>, Problem> {
    use std::env::consts::{ARCH, OS};
    app.hub.check_join_key(&bearer(&headers).unwrap_or_default()).await?;
    if asked.os.to_lowercase().replace("darwin", "macos") != OS || asked.arch.replace("arm64", "aarch64") != ARCH {
        return Err(Problem::new(
            StatusCode::CONFLICT,
            format!("the hub's binary is for {OS} on {ARCH}; build MultiAgent on this machine"),
        ));
    }
    let reading = async { tokio::fs::read(node::own_program()?).await };
    reading.await.map_err(|error| hub::Error::from(error).into())
}
