//! Web Push subscriptions. Each lasts as long as the sign-in that made it.

use model::{alert::PushSubscription, error::AppError, mistake::Mistake};
use sea_orm::{
    ColumnTrait, EntityTrait, ExprTrait, IntoActiveModel, PaginatorTrait, QueryFilter, QuerySelect, QueryTrait,
};
use url::Url;

pub use crate::db::device::Model as Device;
use crate::{
    Hub, OWNER, Result, Viewer,
    db::{credential, device, setting},
    now,
};

/// Those of Chrome, Firefox, Safari and Edge.
const PUSH_SERVICES: [&str; 4] =
    ["fcm.googleapis.com", "push.services.mozilla.com", "push.apple.com", "notify.windows.com"];
const MAX_ENDPOINT_BYTES: usize = 2000;
const MAX_PER_SIGN_IN: u64 = 20;
const KEY: &str = "push_key";

impl Hub {
    /// The hub will post to the endpoint, so only its owner may name one that is not a browser vendor's.
    pub async fn add_device(&self, viewer: &Viewer, subscription: PushSubscription, language: &str) -> Result<()> {
        let PushSubscription { endpoint, keys } = subscription;
        let url = Url::parse(&endpoint)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && endpoint.len() <= MAX_ENDPOINT_BYTES);
        let url = url.ok_or_else(|| AppError::BadAddress(model::text::title_from(&endpoint)))?;
        let host = format!(".{}", url.domain().unwrap_or_default());
        let is_vendors =
            url.scheme() == "https" && PUSH_SERVICES.iter().any(|known| host.ends_with(&format!(".{known}")));
        if !is_vendors && viewer.user.name != OWNER {
            return Err(AppError::OwnerOnly.into());
        }

        let (write, credential) = (self.db.write().await?, viewer.credential.hash.clone());
        let signed_in = credential::Entity::find().select_only().column(credential::Column::Hash).into_query();
        let stale = device::Column::Endpoint.eq(url.as_str()).or(device::Column::Credential.not_in_subquery(signed_in));
        device::Entity::delete_many().filter(stale).exec(&write.transaction).await?;
        if device::Entity::find().filter(device::Column::Credential.eq(&credential)).count(&write.transaction).await?
            >= MAX_PER_SIGN_IN
        {
            return Err(Mistake::TooManyDevices.error_with(MAX_PER_SIGN_IN).into());
        }
        let row = Device {
            endpoint: url.into(),
            credential,
            p256dh: keys.p256dh,
            auth: keys.auth,
            language: language.into(),
        };
        write.insert::<device::Entity>([row]).await?;
        write.commit().await
    }

    /// Those of this sign-in or token.
    pub async fn remove_devices(&self, viewer: &Viewer) -> Result<()> {
        device::Entity::delete_many()
            .filter(device::Column::Credential.eq(&viewer.credential.hash))
            .exec(&self.db.pool)
            .await?;
        Ok(())
    }

    /// Those of this sign-in or token, and the number that an alert sets their badge to.
    pub async fn devices_to_test(&self, viewer: &Viewer) -> Result<(Vec<Device>, u64)> {
        let own = device::Entity::find().filter(device::Column::Credential.eq(&viewer.credential.hash));
        Ok((own.all(&self.db.pool).await?, self.needs_you(viewer).await?))
    }

    /// For one that its push service no longer knows.
    pub async fn forget_device(&self, device: &Device) -> Result<()> {
        Ok(device::Entity::delete_by_id(&device.endpoint).exec(&self.db.pool).await.map(drop)?)
    }

    pub(super) async fn devices_of(&self, user: i64) -> Result<Vec<Device>> {
        let is_live = credential::Column::ExpiresAt.is_null().or(credential::Column::ExpiresAt.gt(now()));
        let own = credential::Entity::find().filter(credential::Column::UserNo.eq(user)).filter(is_live);
        let own = own.select_only().column(credential::Column::Hash).into_query();
        Ok(device::Entity::find().filter(device::Column::Credential.in_subquery(own)).all(&self.db.pool).await?)
    }

    /// The key that every subscription is bound to. The first that is offered stays.
    pub async fn push_key(&self, offered: String) -> Result<String> {
        let known = setting::Entity::find_by_id(KEY);
        if known.clone().one(&self.db.pool).await?.is_none() {
            let row = setting::Entity::insert(setting::Model { name: KEY.into(), value: offered }.into_active_model());
            row.on_conflict_do_nothing().exec_without_returning(&self.db.pool).await?;
        }
        Ok(known.one(&self.db.pool).await?.ok_or(AppError::Internal)?.value)
    }
}
