use axum::{extract::State, http::StatusCode};
use model::{
    account::{Invitation, Invited, Person, PersonPatch, Team, TeamPatch},
    chat::Page,
    fleet::OneTimeKey,
    ids::TokenId,
};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Done, Json, Paging, Path, Problem, Query, Reply};
use crate::web::{App, SignedIn};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_users))
        .routes(routes!(change_user))
        .routes(routes!(list_invitations, invite))
        .routes(routes!(revoke_invitation))
        .routes(routes!(get_team, change_team))
}

/// Every account
#[utoipa::path(get, path = "/users", params(Paging), responses((status = OK, body = Page<Person>)))]
async fn list_users(State(app): State<App>, viewer: SignedIn, Query(paging): Query<Paging>) -> Reply<Page<Person>> {
    paging.of(app.hub.people(&viewer).await?)
}

/// Change an account's role, or disable it (admins)
#[utoipa::path(patch, path = "/users/{name}", params(("name" = String, Path)), request_body = PersonPatch, responses((status = NO_CONTENT)))]
async fn change_user(
    State(app): State<App>,
    viewer: SignedIn,
    Path(name): Path<String>,
    Json(patch): Json<PersonPatch>,
) -> Done {
    Ok(app.hub.change_person(&viewer, &name, patch).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Invitations that have not been used (admins)
#[utoipa::path(get, path = "/invitations", params(Paging), responses((status = OK, body = Page<Invitation>)))]
async fn list_invitations(
    State(app): State<App>,
    viewer: SignedIn,
    Query(paging): Query<Paging>,
) -> Reply<Page<Invitation>> {
    paging.of(app.hub.invitations(&viewer).await?)
}

#[derive(Deserialize, ToSchema)]
struct NewInvitation {
    #[serde(default)]
    admin: bool,
    /// Invite even if the sandbox would stop agents.
    #[serde(default)]
    anyway: bool,
}

/// A link that makes one account, within a week (admins)
///
/// With a second account, agents run in a sandbox unless private chats are off. If that would stop any, the answer
/// is 409, with the remedy.
#[utoipa::path(post, path = "/invitations", request_body = NewInvitation, responses((status = OK, body = OneTimeKey)))]
async fn invite(State(app): State<App>, viewer: SignedIn, Json(new): Json<NewInvitation>) -> Reply<OneTimeKey> {
    match app.hub.invite(&viewer, new.admin, new.anyway).await? {
        Invited::Link(link) => Ok(Json(link)),
        Invited::Obstacles(obstacles) => {
            let obstacles = obstacles.join("; ");
            let detail =
                format!("a second account would stop agents: {obstacles}. To invite all the same, send `anyway`");
            Err(Problem::new(StatusCode::CONFLICT, detail))
        }
    }
}

/// Revoke an invitation (admins)
#[utoipa::path(delete, path = "/invitations/{id}", params(("id" = String, Path)), responses((status = NO_CONTENT)))]
async fn revoke_invitation(State(app): State<App>, viewer: SignedIn, Path(id): Path<TokenId>) -> Done {
    Ok(app.hub.revoke_invitation(&viewer, id).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// The workspace's settings
#[utoipa::path(get, path = "/team", responses((status = OK, body = Team)))]
async fn get_team(State(app): State<App>, _viewer: SignedIn) -> Reply<Team> {
    Ok(Json(app.hub.team().await?))
}

/// Name the workspace (admins), or switch private chats (`owner`)
#[utoipa::path(patch, path = "/team", request_body = TeamPatch, responses((status = OK, body = Team)))]
async fn change_team(State(app): State<App>, viewer: SignedIn, Json(patch): Json<TeamPatch>) -> Reply<Team> {
    Ok(Json(app.hub.change_team(&viewer, patch).await?))
}
