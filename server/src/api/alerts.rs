use axum::{
    extract::State,
    http::{HeaderMap, StatusCode},
};
use model::{alert::PushSubscription, error::AppError};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Done, Json};
use crate::web::{App, SignedIn, language};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_push_key))
        .routes(routes!(subscribe, unsubscribe))
        .routes(routes!(send_test))
}

#[derive(Serialize, ToSchema)]
struct PushKey {
    /// The `applicationServerKey` to subscribe with.
    key: String,
}

/// The hub's public key for Web Push
#[utoipa::path(get, path = "/push-key", responses((status = OK, body = PushKey)))]
async fn get_push_key(State(app): State<App>, _: SignedIn) -> Json<PushKey> {
    Json(PushKey { key: app.pusher.public_key() })
}

/// Send your alerts to a Web Push subscription
///
/// They come in the language of this request, until this sign-in or token ends.
#[utoipa::path(post, path = "/push-subscriptions", request_body = PushSubscription, responses((status = NO_CONTENT)))]
async fn subscribe(
    State(app): State<App>,
    viewer: SignedIn,
    headers: HeaderMap,
    Json(new): Json<PushSubscription>,
) -> Done {
    let unusable = |_| AppError::Invalid("`keys` must hold a P-256 point and 16 bytes, in URL-safe Base64".into());
    crate::push::encrypt("", &new.keys.p256dh, &new.keys.auth).map_err(unusable)?;
    Ok(app.hub.add_device(&viewer, new, language(&headers).code()).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// End the subscriptions of this sign-in or token
#[utoipa::path(delete, path = "/push-subscriptions", responses((status = NO_CONTENT)))]
async fn unsubscribe(State(app): State<App>, viewer: SignedIn) -> Done {
    Ok(app.hub.remove_devices(&viewer).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Send a test alert to the subscriptions of this sign-in or token
///
/// If a push service does not take it, the problem's `detail` says why.
#[utoipa::path(post, path = "/push-tests", responses((status = NO_CONTENT)))]
async fn send_test(State(app): State<App>, viewer: SignedIn) -> Done {
    let (devices, needs_you) = app.hub.devices_to_test(&viewer).await?;
    if devices.is_empty() {
        return Err(AppError::NotFound.into());
    }
    for device in &devices {
        app.pusher.send_test(device, needs_you).await.map_err(|error| AppError::Invalid(format!("{error:#}")))?;
    }
    Ok(StatusCode::NO_CONTENT)
}
