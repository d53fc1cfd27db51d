//! Errors as RFC 9457 describes them.

use axum::{
    extract::rejection::{JsonRejection, PathRejection, QueryRejection},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use model::error::AppError;
use serde::Serialize;
use utoipa::ToSchema;

pub const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    title: &'static str,
    status: u16,
    detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { title: status.canonical_reason().unwrap_or_default(), status: status.as_u16(), detail: detail.into() }
    }

    pub fn status(&self) -> StatusCode {
        self.status.try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let challenge = (self.status() == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status(), [(header::CONTENT_TYPE, MEDIA_TYPE)], challenge, axum::Json(self)).into_response()
    }
}

impl From<AppError> for Problem {
    fn from(error: AppError) -> Self {
        Self::new(error.http_status().try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), error.to_string())
    }
}

impl From<hub::Error> for Problem {
    fn from(error: hub::Error) -> Self {
        error.0.into()
    }
}

impl From<JsonRejection> for Problem {
    fn from(rejection: JsonRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl From<QueryRejection> for Problem {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

/// Ids are opaque, so one of the wrong shape is simply one that does not exist.
impl From<PathRejection> for Problem {
    fn from(_: PathRejection) -> Self {
        AppError::NotFound.into()
    }
}
