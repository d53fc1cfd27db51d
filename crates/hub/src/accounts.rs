//! Who is asking. Secrets are random, shown once, and stored only as hashes.

use std::{collections::HashMap, time::Duration};

use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier, password_hash::SaltString};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use model::{
    Millis,
    account::{Account, ApiToken, SignIn},
    error::{AppError, MIN_PASSWORD_CHARS},
    fleet::{AddressFault, OneTimeKey},
    ids::TokenId,
    mistake::Mistake,
    text::checked_name,
    urls::Urls,
};
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, ExprTrait, IntoActiveModel, QueryFilter, QueryOrder, Select,
    sea_query::{Expr, OnConflict},
};
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use crate::{
    Hub, Result, Viewer,
    db::{credential, unnumbered, user},
    now,
};

pub const OWNER: &str = "owner";
pub const SESSION_DAYS: i64 = 90;
pub const DAY: Millis = 86_400_000;
/// For this long after a one-time link, the password can be set without the old one.
const LINK_TRUST: Millis = 30 * 60_000;
const FAILURES_PER_MINUTE: usize = 10;

const PHONE_LINK_LASTS: Millis = 10 * 60_000;

/// The kinds of credential.
const SESSION: &str = "session";
const LINK: &str = "link";
pub const API: &str = "api";
pub const INVITATION: &str = "invitation";
pub const JOIN_KEY: &str = "join";
/// Its name is the node's id.
pub const NODE: &str = "node";
/// Its name is the id of the one chat that it opens, and its user is that chat's owner.
pub const GUEST: &str = "guest";

#[derive(Clone, Debug)]
pub enum Secret {
    Session(String),
    Token(String),
}

/// Recent failures by account. Its lock also keeps password hashing, which takes 19 MB, to one at a time.
#[derive(Default)]
pub struct SignIns(tokio::sync::Mutex<HashMap<Option<i64>, Vec<Instant>>>);

impl Viewer {
    pub fn account(&self) -> Account {
        let came_by_link = self.credential.kind == SESSION
            && method_and_browser(&self.credential).0 == LINK
            && now() - self.credential.created_at < LINK_TRUST;
        let has_password = self.user.password_hash.is_some();
        let (name, admin) = (self.user.name.clone(), self.user.admin);
        Account {
            name,
            admin,
            has_password,
            has_single_sign_on: self.user.oidc_subject.is_some(),
            must_give_password: has_password && !came_by_link,
        }
    }
}

/// For whoever can run our binary on the data folder. These are not reachable over HTTP.
impl Hub {
    pub(crate) async fn create_owner(&self) -> Result<()> {
        insert_user(&self.db.pool, user::Model { name: OWNER.into(), admin: true, ..Default::default() })
            .await
            .map(drop)
    }

    pub async fn add_user(&self, name: &str, admin: bool, password: &str) -> Result<()> {
        let name = checked_name(name)?.to_lowercase();
        let password_hash = Some(hash_password(password).await?);
        match insert_user(
            &self.db.pool,
            user::Model { name: name.clone(), admin, password_hash, since: self.db.revision(), ..Default::default() },
        )
        .await?
        {
            true => Ok(()),
            false => Err(AppError::NameTaken.into()),
        }
    }

    pub async fn operator_token(&self, user: &str) -> Result<String> {
        self.issue(self.existing_user(user).await?.no, API, "multiagent token create", None).await
    }

    /// The secret of a link that signs in once, within a day.
    pub async fn operator_link(&self, user: &str) -> Result<String> {
        self.issue(self.existing_user(user).await?.no, LINK, LINK, Some(DAY)).await
    }

    pub async fn has_password(&self, user: &str) -> Result<bool> {
        Ok(self.existing_user(user).await?.password_hash.is_some())
    }

    pub(crate) async fn existing_user(&self, name: &str) -> Result<user::Model> {
        Ok(self.user(name).await?.ok_or_else(|| Mistake::NoSuchAccount.error_with(name))?)
    }

    pub(crate) async fn user(&self, name: &str) -> Result<Option<user::Model>> {
        let name = checked_name(name).unwrap_or_default().to_lowercase();
        Ok(user::Entity::find().filter(user::Column::Name.eq(name)).one(&self.db.pool).await?)
    }
}

impl Hub {
    pub async fn identify(&self, secret: &Secret) -> Result<Viewer> {
        let credential = match secret {
            Secret::Session(secret) => self.credential(SESSION, secret).await?,
            Secret::Token(secret) => self.credential(API, secret).await?,
        };
        self.viewer(credential).await
    }

    /// The same viewer, unless their sign-in or token has been revoked since.
    pub async fn confirm(&self, viewer: &Viewer) -> Result<Viewer> {
        self.viewer(self.live_credential(&viewer.credential.hash).await?).await
    }

    /// Whether the link would still sign in. It is not spent.
    pub async fn is_link_live(&self, secret: &str) -> bool {
        self.credential(LINK, secret).await.is_ok()
    }

    /// Whether a machine's credential is good, but for its owner being disabled.
    pub async fn is_machine_suspended(&self, secret: &str) -> Result<bool> {
        let credential = self.credential(NODE, secret).await?;
        Ok(user::Entity::find_by_id(credential.user_no).one(&self.db.pool).await?.is_some_and(|owner| owner.disabled))
    }

    /// Notes which browser a new session is in.
    pub async fn name_browser(&self, session: &str, browser: &str) -> Result<()> {
        let session = self.credential(SESSION, session).await?;
        let name = format!("{}\n{browser}", method_and_browser(&session).0);
        let row = credential::Entity::update_many().filter(credential::Column::Hash.eq(&session.hash));
        row.col_expr(credential::Column::Name, Expr::value(name)).exec(&self.db.pool).await?;
        Ok(())
    }

    /// Spends the link, and gives the secret of a new session.
    pub async fn sign_in_by_link(&self, secret: &str) -> Result<String> {
        let link = self.credential(LINK, secret).await?;
        spend(&self.db.pool, &link).await?;
        self.open_session(link.user_no, if link.name.is_empty() { LINK } else { &link.name }).await
    }

    /// Unlike the operator's link, it does not let the password be replaced.
    pub async fn phone_link(&self, viewer: &Viewer) -> Result<OneTimeKey> {
        self.one_time_key(viewer, (LINK, "phone"), PHONE_LINK_LASTS, |key| Urls.login_link(key)).await
    }

    pub(crate) async fn one_time_key(
        &self,
        viewer: &Viewer,
        (kind, name): (&str, &str),
        lifetime: Millis,
        path: impl FnOnce(&str) -> String,
    ) -> Result<OneTimeKey> {
        let key = self.issue(viewer.user.no, kind, name, Some(lifetime)).await?;
        let url = format!("{}{}", self.origin.get().ok_or(AppError::Internal)?, path(&key));
        Ok(OneTimeKey { address_fault: AddressFault::of(&url.parse()?), key, url, expires_at: now() + lifetime })
    }

    pub(crate) async fn open_session(&self, user: i64, method: &str) -> Result<String> {
        self.issue(user, SESSION, method, Some(SESSION_DAYS * DAY)).await
    }

    pub async fn sign_ins(&self, viewer: &Viewer) -> Result<Vec<SignIn>> {
        let shown = |row: credential::Model| {
            let current = row.hash == viewer.credential.hash;
            let (method, browser) = method_and_browser(&row);
            let browser = browser.map(str::to_owned);
            Ok(SignIn { id: row.id.parse()?, method: method.to_owned(), created_at: row.created_at, current, browser })
        };
        let own = credential::Column::UserNo.eq(viewer.user.no);
        self.live_credentials(SESSION).filter(own).all(&self.db.pool).await?.into_iter().map(shown).collect()
    }

    /// Oldest first.
    pub(crate) fn live_credentials(&self, kind: &str) -> Select<credential::Entity> {
        let is_live = credential::Column::ExpiresAt.is_null().or(credential::Column::ExpiresAt.gt(now()));
        let all = credential::Entity::find().filter(credential::Column::Kind.eq(kind));
        all.filter(is_live).order_by_asc(credential::Column::Id)
    }

    pub async fn sign_in_by_password(&self, name: &str, password: &str) -> Result<String> {
        let user = self.check_password(self.user(name).await?, password).await?;
        self.open_session(user.no, "password").await
    }

    pub async fn sign_out(&self, viewer: &Viewer) -> Result<()> {
        credential::Entity::delete_by_id(&viewer.credential.hash).exec(&self.db.pool).await?;
        self.db.announce();
        Ok(())
    }

    /// Signs the person out everywhere else, and voids their unused links.
    pub async fn set_password(&self, viewer: &Viewer, current: &str, new: &str) -> Result<()> {
        if viewer.account().must_give_password {
            self.check_password(Some(viewer.user.clone()), current).await?;
        }
        let password_hash = Some(hash_password(new).await?);
        let write = self.db.write().await?;
        let own = user::Entity::update_many().filter(user::Column::No.eq(viewer.user.no));
        own.col_expr(user::Column::PasswordHash, Expr::value(password_hash)).exec(&write.transaction).await?;
        credential::Entity::delete_many()
            .filter(credential::Column::UserNo.eq(viewer.user.no))
            .filter(credential::Column::Kind.is_in([SESSION, LINK]))
            .filter(credential::Column::Hash.ne(&viewer.credential.hash))
            .exec(&write.transaction)
            .await?;
        write.commit_then(|| self.db.announce()).await
    }

    pub async fn create_token(&self, viewer: &Viewer, name: &str) -> Result<String> {
        self.issue(viewer.user.no, API, &checked_name(name)?, None).await
    }

    pub async fn tokens(&self, viewer: &Viewer) -> Result<Vec<ApiToken>> {
        let own = credential::Entity::find().filter(credential::Column::UserNo.eq(viewer.user.no));
        let rows = own
            .filter(credential::Column::Kind.eq(API))
            .order_by_asc(credential::Column::Id)
            .all(&self.db.pool)
            .await?;
        rows.into_iter()
            .map(|row| Ok(ApiToken { id: row.id.parse()?, name: row.name, created_at: row.created_at }))
            .collect()
    }

    /// A token or a sign-in.
    pub async fn revoke_token(&self, viewer: &Viewer, id: TokenId) -> Result<()> {
        let own = credential::Entity::delete_many().filter(credential::Column::UserNo.eq(viewer.user.no));
        let own = own.filter(credential::Column::Kind.is_in([API, SESSION]));
        let deleted = own.filter(credential::Column::Id.eq(id.to_string())).exec(&self.db.pool).await?;
        self.db.announce();
        if deleted.rows_affected == 0 { Err(AppError::NotFound.into()) } else { Ok(()) }
    }

    async fn check_password(&self, user: Option<user::Model>, password: &str) -> Result<user::Model> {
        let mut failures = self.sign_ins.0.lock().await;
        let recent = failures.entry(user.as_ref().map(|user| user.no)).or_default();
        recent.retain(|failed| failed.elapsed() < Duration::from_secs(60));
        if recent.len() >= FAILURES_PER_MINUTE {
            return Err(AppError::TooManyAttempts.into());
        }
        // Counted beforehand, so that hanging up early gains a guesser nothing.
        recent.push(Instant::now());
        let (stored, password) = (user.as_ref().and_then(|user| user.password_hash.clone()), password.to_owned());
        let matches = tokio::task::spawn_blocking(move || {
            let hash = stored.as_deref().and_then(|stored| PasswordHash::new(stored).ok());
            hash.is_some_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
        });
        let matches = matches.await?;
        let user = user.filter(|user| matches && !user.disabled).ok_or(AppError::WrongPassword)?;
        recent.pop();
        Ok(user)
    }

    pub(crate) async fn issue(&self, user_no: i64, kind: &str, name: &str, lifetime: Option<Millis>) -> Result<String> {
        let secret = format!("ma_{}", URL_SAFE_NO_PAD.encode(random::<32>()?));
        let row = credential::Model {
            hash: digest(&secret),
            id: uuid::Uuid::now_v7().to_string(),
            user_no,
            kind: kind.into(),
            name: name.into(),
            created_at: now(),
            expires_at: lifetime.map(|lifetime| now() + lifetime),
        };
        credential::Entity::delete_many().filter(credential::Column::ExpiresAt.lt(now())).exec(&self.db.pool).await?;
        credential::Entity::insert(row.into_active_model()).exec_without_returning(&self.db.pool).await?;
        Ok(secret)
    }

    pub(crate) async fn credential(&self, kind: &str, secret: &str) -> Result<credential::Model> {
        Ok(Some(self.live_credential(&digest(secret)).await?)
            .filter(|row| row.kind == kind)
            .ok_or(AppError::SignedOut)?)
    }

    pub(crate) async fn live_credential(&self, hash: &str) -> Result<credential::Model> {
        let row = credential::Entity::find_by_id(hash).one(&self.db.pool).await?;
        Ok(row.filter(|row| row.expires_at.is_none_or(|expiry| expiry > now())).ok_or(AppError::SignedOut)?)
    }
}

/// A session's name is how it signed in and, on a second line, its browser.
fn method_and_browser(session: &credential::Model) -> (&str, Option<&str>) {
    session.name.split_once('\n').map_or((&session.name, None), |(method, browser)| (method, Some(browser)))
}

/// Returns false if the name is taken.
pub async fn insert_user(database: &impl ConnectionTrait, user: user::Model) -> Result<bool> {
    let taken = OnConflict::column(user::Column::Name).do_nothing().to_owned();
    Ok(user::Entity::insert(unnumbered(user)).on_conflict(taken).exec_without_returning(database).await? > 0)
}

/// Of two requests with one secret, only one gets past this.
pub async fn spend(database: &impl ConnectionTrait, credential: &credential::Model) -> Result<()> {
    let deleted = credential::Entity::delete_by_id(&credential.hash).exec(database).await?;
    if deleted.rows_affected == 0 { Err(AppError::SignedOut.into()) } else { Ok(()) }
}

pub async fn hash_password(password: &str) -> Result<String> {
    if password.chars().count() < MIN_PASSWORD_CHARS {
        return Err(AppError::ShortPassword.into());
    }
    let (password, salt) = (password.to_owned(), random::<16>()?);
    let hashing = tokio::task::spawn_blocking(move || {
        let salt = SaltString::encode_b64(&salt)?;
        Argon2::default().hash_password(password.as_bytes(), &salt).map(|hash| hash.to_string())
    });
    Ok(hashing.await?.map_err(anyhow::Error::msg)?)
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
    Ok(bytes)
}

fn digest(secret: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(secret))
}
