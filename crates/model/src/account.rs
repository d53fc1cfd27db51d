//! Accounts, and the settings of the team.

use serde::{Deserialize, Serialize};

use crate::{Millis, fleet::OneTimeKey, ids::TokenId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub admin: bool,
    pub has_password: bool,
    pub has_single_sign_on: bool,
    /// False just after a one-time link, which is the way back in when the password is lost.
    pub must_give_password: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ApiToken {
    pub id: TokenId,
    pub name: String,
    /// Unix milliseconds.
    pub created_at: Millis,
}

/// A browser that is signed in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SignIn {
    pub id: TokenId,
    /// `password`, `link`, `phone`, `invitation` or `oidc`.
    pub method: String,
    pub created_at: Millis,
    pub current: bool,
    /// Such as `Firefox · Linux`.
    pub browser: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Person {
    pub name: String,
    pub admin: bool,
    /// It cannot sign in, and its tokens and machines are cut off until it is enabled. Its chats stay.
    pub disabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct PersonPatch {
    pub admin: Option<bool>,
    pub disabled: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Invitation {
    pub id: TokenId,
    pub admin: bool,
    pub expires_at: Millis,
}

/// What comes of asking for an invitation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Invited {
    Link(OneTimeKey),
    /// A second account would stop agents of the hub's machine. Each reason comes with its remedy.
    Obstacles(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Team {
    /// What `workspace_info()` tells an agent.
    pub name: String,
    pub private_chats: bool,
    /// Whether the hub has more than one account.
    pub has_others: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct TeamPatch {
    pub name: Option<String>,
    pub private_chats: Option<bool>,
}
