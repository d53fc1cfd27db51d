//! Routes whose body is a file: attachments, and what is downloaded.

use axum::{
    body::Body,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use model::{
    chat::Upload,
    entry::image_type,
    error::{AppError, MAX_ATTACHED_MB},
    text::file_name,
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Json, Query, Reply};
use crate::web::{App, SignedIn};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(upload))
}

pub fn download(name: Option<&str>, bytes: Vec<u8>) -> Response {
    (download_headers(name, &bytes), bytes).into_response()
}

/// Only an image is shown by the browser. Anything else could be a page that runs as this site.
pub fn download_headers(name: Option<&str>, start: &[u8]) -> [(header::HeaderName, String); 2] {
    let (media_type, manner) =
        image_type(start).map_or(("application/octet-stream", "attachment"), |image| (image, "inline"));
    let encoded = name.map(|name| url::form_urlencoded::byte_serialize(file_name(name).as_bytes()).collect::<String>());
    let disposition = encoded.map_or(manner.to_owned(), |name| format!("{manner}; filename*=UTF-8''{name}"));
    [(header::CONTENT_TYPE, media_type.to_owned()), (header::CONTENT_DISPOSITION, disposition)]
}

pub async fn bytes_of(body: Body) -> Option<Vec<u8>> {
    axum::body::to_bytes(body, MAX_ATTACHED_MB << 20).await.ok().map(Vec::from)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Named {
    name: String,
}

/// Upload a file for a prompt's `attachments`
///
/// A prompt takes 20 MB in all. A file that is not sent is dropped after a week.
#[utoipa::path(post, path = "/attachments", params(Named), request_body(content_type = "application/octet-stream"), responses((status = OK, body = Upload)))]
async fn upload(State(app): State<App>, viewer: SignedIn, Query(file): Query<Named>, body: Body) -> Reply<Upload> {
    let bytes = bytes_of(body).await.ok_or(AppError::LargeAttachments)?;
    Ok(Json(app.hub.upload(&viewer, &file.name, bytes).await?))
}
