use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    account::{Account, ApiToken},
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
    pub prices: Vec<Price>,
    /// The models that have been used, and whether each has a price.
    pub models: Vec<(String, bool)>,
}

#[server(prefix = "/ui", endpoint = "settings", input = Json)]
pub async fn fetch_settings() -> Result<Settings, Problem> {
    let visit = expect_context::<crate::shell::Visit>();
    respond(|hub, viewer| async move {
        let used = hub.usage(&viewer, None, None, model::usage::UsageGrouping::Model).await?.groups;
        Ok(Settings {
            language: visit.chosen_language.map(|language| language.code()).unwrap_or_default().to_owned(),
            theme: visit.theme.unwrap_or_default().to_owned(),
            account: viewer.account(),
            tokens: hub.tokens(&viewer).await?,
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
