//! What a person sees of their own account.

use serde::{Deserialize, Serialize};

use crate::{Millis, ids::TokenId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub admin: bool,
    pub has_password: bool,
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
