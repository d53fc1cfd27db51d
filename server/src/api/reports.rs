use axum::{extract::State, http::StatusCode};
use chrono::{DateTime, NaiveDate, NaiveTime};
use model::{
    Millis,
    agent::IndexStatus,
    chat::{ChatFilter, Page, SearchHit},
    error::AppError,
    usage::{Price, UsageGrouping, UsageReport},
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Done, Json, Paging, Path, Query, Reply};
use crate::web::{App, SignedIn};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_status))
        .routes(routes!(search))
        .routes(routes!(get_usage))
        .routes(routes!(list_prices, set_price))
        .routes(routes!(remove_price))
}

/// How far indexing has come, and the files that could not be read
#[utoipa::path(get, path = "/status", responses((status = OK, body = IndexStatus)))]
async fn get_status(State(app): State<App>, viewer: SignedIn) -> Reply<IndexStatus> {
    Ok(Json(app.hub.status(&viewer).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Words {
    /// All words must occur in one entry or title. Quotes make a phrase, and the last word may be a prefix.
    q: String,
}

/// The best hit in each chat, best first
#[utoipa::path(get, path = "/search", params(Words, ChatFilter, Paging), responses((status = OK, body = Page<SearchHit>)))]
async fn search(
    State(app): State<App>,
    viewer: SignedIn,
    Query(words): Query<Words>,
    Query(filter): Query<ChatFilter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<SearchHit>> {
    Ok(Json(app.hub.search(&viewer, &words.q, &filter, paging.cursor(), paging.limit.unwrap_or(50)).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Period {
    /// A UTC date, or an RFC 3339 time.
    from: Option<String>,
    /// A UTC date, which is included, or an RFC 3339 time, which is not.
    to: Option<String>,
    /// `agent` by default.
    group_by: Option<UsageGrouping>,
}

/// Tokens and cost, sub-agent chats included
#[utoipa::path(get, path = "/usage", params(Period), responses((status = OK, body = UsageReport)))]
async fn get_usage(State(app): State<App>, viewer: SignedIn, Query(period): Query<Period>) -> Reply<UsageReport> {
    let from = period.from.map(|text| moment(&text, 0)).transpose()?;
    let to = period.to.map(|text| moment(&text, 86_400_000)).transpose()?;
    Ok(Json(app.hub.usage(&viewer, from, to, period.group_by.unwrap_or(UsageGrouping::Agent)).await?))
}

/// `into_day` is how far into the day a bare date points.
fn moment(text: &str, into_day: Millis) -> Result<Millis, AppError> {
    let date =
        text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN).and_utc().timestamp_millis() + into_day);
    // An offset's plus sign becomes a space unless it is escaped.
    let time = |_| DateTime::parse_from_rfc3339(&text.replace(' ', "+")).map(|time| time.timestamp_millis());
    date.or_else(time)
        .map_err(|_| AppError::Invalid(format!("`{text}` is neither a date like 2026-01-31 nor an RFC 3339 time")))
}

/// The prices that replace list prices
#[utoipa::path(get, path = "/prices", params(Paging), responses((status = OK, body = Page<Price>)))]
async fn list_prices(State(app): State<App>, viewer: SignedIn, Query(paging): Query<Paging>) -> Reply<Page<Price>> {
    paging.of(app.hub.price_overrides(&viewer))
}

/// Set a model's price, for past calls too (admins)
#[utoipa::path(put, path = "/prices", request_body = Price, responses((status = NO_CONTENT)))]
async fn set_price(State(app): State<App>, viewer: SignedIn, Json(price): Json<Price>) -> Done {
    Ok(app.hub.set_price(&viewer, price).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Go back to a model's list price (admins)
#[utoipa::path(delete, path = "/prices/{model}", params(("model" = String, Path)), responses((status = NO_CONTENT)))]
async fn remove_price(State(app): State<App>, viewer: SignedIn, Path(model): Path<String>) -> Done {
    Ok(app.hub.remove_price(&viewer, &model).await.map(|()| StatusCode::NO_CONTENT)?)
}
