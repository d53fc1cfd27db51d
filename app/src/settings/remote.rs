use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    account::{Account, ApiToken, Invitation, Invited, Person, PersonPatch, SignIn, Team, TeamPatch},
    fleet::OneTimeKey,
    ids::TokenId,
    usage::Price,
};
use serde::{Deserialize, Serialize};

use crate::remote::Problem;
#[cfg(feature = "ssr")]
use crate::remote::respond;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Empty where the browser decides.
    pub language: String,
    pub theme: String,
    pub account: Account,
    pub tokens: Vec<ApiToken>,
    pub sign_ins: Vec<SignIn>,
    pub offers_single_sign_on: bool,
    pub team: Team,
    pub people: Vec<Person>,
    pub invitations: Vec<Invitation>,
    pub prices: Vec<Price>,
    /// The models that have been used, and whether each has a price.
    pub models: Vec<(String, bool)>,
}

#[server(prefix = "/ui", endpoint = "settings", input = Json)]
pub async fn fetch_settings() -> Result<Settings, Problem> {
    let visit = expect_context::<crate::shell::Visit>();
    respond(|hub, viewer| async move {
        let used = hub.usage(&viewer, &Default::default(), model::analytics::UsageGrouping::Model).await?.groups;
        Ok(Settings {
            language: visit.chosen_language.map(|language| language.code()).unwrap_or_default().to_owned(),
            theme: visit.theme.unwrap_or_default().to_owned(),
            account: viewer.account(),
            tokens: hub.tokens(&viewer).await?,
            sign_ins: hub.sign_ins(&viewer).await?,
            offers_single_sign_on: visit.has_single_sign_on,
            team: hub.team().await?,
            people: hub.people(&viewer).await?,
            invitations: if viewer.account().admin { hub.invitations(&viewer).await? } else { Vec::new() },
            prices: hub.price_overrides(&viewer),
            models: used
                .into_iter()
                .filter(|it| !it.key.is_empty())
                .map(|it| (it.key, it.cost_usd.is_some()))
                .collect(),
        })
    })
    .await
}

#[server(prefix = "/ui", endpoint = "change_password", input = Json)]
pub async fn change_password(current: String, new: String) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.set_password(&viewer, &current, &new).await }).await
}

#[server(prefix = "/ui", endpoint = "create_token", input = Json)]
pub async fn create_token(name: String) -> Result<String, Problem> {
    respond(|hub, viewer| async move { hub.create_token(&viewer, &name).await }).await
}

#[server(prefix = "/ui", endpoint = "revoke_token", input = Json)]
pub async fn revoke_token(token: TokenId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.revoke_token(&viewer, token).await }).await
}

#[server(prefix = "/ui", endpoint = "set_price", input = Json)]
pub async fn set_price(price: Price) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.set_price(&viewer, price).await }).await
}

#[server(prefix = "/ui", endpoint = "remove_price", input = Json)]
pub async fn remove_price(name: String) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.remove_price(&viewer, &name).await }).await
}

/// With its QR code, as SVG.
#[server(prefix = "/ui", endpoint = "phone_link", input = Json)]
pub async fn phone_link() -> Result<(OneTimeKey, String), Problem> {
    respond(|hub, viewer| async move {
        let link = hub.phone_link(&viewer).await?;
        let picture = qrcode::QrCode::new(&link.url)?.render::<qrcode::render::svg::Color>().build();
        Ok((link, picture[picture.find("<svg").unwrap_or(0)..].to_owned()))
    })
    .await
}

#[server(prefix = "/ui", endpoint = "invite", input = Json)]
pub async fn invite(admin: bool, anyway: Option<bool>) -> Result<Invited, Problem> {
    respond(|hub, viewer| async move { hub.invite(&viewer, admin, anyway == Some(true)).await }).await
}

#[server(prefix = "/ui", endpoint = "revoke_invitation", input = Json)]
pub async fn revoke_invitation(id: TokenId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.revoke_invitation(&viewer, id).await }).await
}

#[server(prefix = "/ui", endpoint = "change_person", input = Json)]
pub async fn change_person(name: String, patch: PersonPatch) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.change_person(&viewer, &name, patch).await }).await
}

#[server(prefix = "/ui", endpoint = "change_team", input = Json)]
pub async fn change_team(patch: TeamPatch) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.change_team(&viewer, patch).await.map(drop) }).await
}
