//! Accounts as admins manage them. An admin can invite, promote and disable, and can never sign in as another.

use std::collections::BTreeSet;

use model::{
    account::{Invitation, Invited, Person, PersonPatch},
    error::AppError,
    ids::TokenId,
    link::{Request, Response},
    mistake::Mistake,
    text::{checked_name, one_line},
    urls::Urls,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, sea_query::Expr};

use crate::{
    Hub, OWNER, Result, Viewer,
    accounts::{API, DAY, INVITATION, NODE, hash_password, insert_user, spend},
    db::{credential, node, user},
};

const ADMIN: &str = "admin";

/// A person whom the OpenID provider vouches for.
pub struct Outsider {
    /// With the issuer. Accounts are matched by this alone: a name or an address can be claimed by anyone.
    pub subject: String,
    pub name: String,
}

impl Hub {
    pub async fn people(&self, _viewer: &Viewer) -> Result<Vec<Person>> {
        let users = user::Entity::find().order_by_asc(user::Column::No).all(&self.db.pool).await?;
        Ok(users.into_iter().map(|it| Person { name: it.name, admin: it.admin, disabled: it.disabled }).collect())
    }

    pub async fn change_person(&self, viewer: &Viewer, name: &str, patch: PersonPatch) -> Result<()> {
        viewer.require_admin()?;
        let person = self.user(name).await?.ok_or(AppError::NotFound)?;
        if person.name == OWNER || person.no == viewer.user.no {
            return Err(Mistake::FixedAccount.error().into());
        }
        let (write, disabled) = (self.db.write().await?, patch.disabled.unwrap_or(person.disabled));
        let admin = patch.admin.unwrap_or(person.admin);
        user::Entity::update_many()
            .col_expr(user::Column::Admin, Expr::value(admin))
            .col_expr(user::Column::Disabled, Expr::value(disabled))
            .filter(user::Column::No.eq(person.no))
            .exec(&write.transaction)
            .await?;
        let theirs = credential::Entity::delete_many().filter(credential::Column::UserNo.eq(person.no));
        if disabled {
            // These are refused while the account is disabled, and work again afterwards.
            theirs.filter(credential::Column::Kind.is_not_in([API, NODE])).exec(&write.transaction).await?;
        } else if !admin {
            theirs.filter(credential::Column::Kind.eq(INVITATION)).exec(&write.transaction).await?;
        }
        write.commit_then(|| self.agents.touch()).await?;
        self.end_turns_without_access().await?;
        self.links.deliver_all();
        Ok(())
    }

    /// It makes a new account, and so can never open an existing one.
    pub async fn invite(&self, viewer: &Viewer, admin: bool, anyway: bool) -> Result<Invited> {
        viewer.require_admin()?;
        let obstacles = if anyway { Vec::new() } else { self.obstacles_to_second_account().await? };
        if !obstacles.is_empty() {
            return Ok(Invited::Obstacles(obstacles));
        }
        let role = if admin { ADMIN } else { "member" };
        self.one_time_key(viewer, (INVITATION, role), 7 * DAY, |key| Urls.invitation(key, None))
            .await
            .map(Invited::Link)
    }

    /// With it, the agents of the hub's machine must run in a sandbox, unless private chats are off.
    async fn obstacles_to_second_account(&self) -> Result<Vec<String>> {
        let team = self.team().await?;
        let local = node::Entity::find().filter(node::Column::Local.eq(true)).one(&self.db.pool).await?;
        let Some(local) = local.filter(|_| team.private_chats && !team.has_others) else { return Ok(Vec::new()) };
        // The hub may be running without its node.
        let Ok(Response::Agents(agents)) = self.ask(local.id.parse()?, Request::Agents).await else {
            return Ok(Vec::new());
        };
        let obstacles: BTreeSet<_> = agents.into_iter().filter_map(|agent| agent.sandbox_obstacle).collect();
        Ok(obstacles.into_iter().collect())
    }

    pub async fn invitations(&self, viewer: &Viewer) -> Result<Vec<Invitation>> {
        viewer.require_admin()?;
        let shown = |row: credential::Model| {
            Ok(Invitation { id: row.id.parse()?, admin: row.name == ADMIN, expires_at: row.expires_at.unwrap_or(0) })
        };
        self.live_credentials(INVITATION).all(&self.db.pool).await?.into_iter().map(shown).collect()
    }

    pub async fn revoke_invitation(&self, viewer: &Viewer, id: TokenId) -> Result<()> {
        viewer.require_admin()?;
        let found = self.live_credentials(INVITATION).filter(credential::Column::Id.eq(id.to_string()));
        spend(&self.db.pool, &found.one(&self.db.pool).await?.ok_or(AppError::NotFound)?).await
    }

    /// Gives the secret of a session of the new account.
    pub async fn accept_invitation(&self, secret: &str, name: &str, password: &str) -> Result<String> {
        let (invitation, name) = (self.credential(INVITATION, secret).await?, checked_name(name)?.to_lowercase());
        let password_hash = Some(hash_password(password).await?);
        let account = user::Model { name, password_hash, ..Default::default() };
        self.open_session(self.admit(account, Some(invitation)).await?, INVITATION).await
    }

    /// Someone without an account gets one by an invitation, or if `anyone_may_join`.
    pub async fn sign_in_outsider(
        &self,
        person: Outsider,
        invitation: Option<&str>,
        anyone_may_join: bool,
    ) -> Result<String> {
        let known = user::Entity::find().filter(user::Column::OidcSubject.eq(&person.subject));
        if let Some(user) = known.one(&self.db.pool).await? {
            return if user.disabled {
                Err(AppError::NotFound.into())
            } else {
                self.open_session(user.no, "oidc").await
            };
        }
        let invitation = match invitation {
            Some(secret) => Some(self.credential(INVITATION, secret).await?),
            None if anyone_may_join => None,
            None => return Err(AppError::NotFound.into()),
        };
        let wanted = checked_name(&one_line(&person.name, 60)).unwrap_or("user".into()).to_lowercase();
        let (mut name, mut number) = (wanted.clone(), 1);
        while self.user(&name).await?.is_some() {
            number += 1;
            name = format!("{wanted}-{number}");
        }
        let account = user::Model { name, oidc_subject: Some(person.subject), ..Default::default() };
        self.open_session(self.admit(account, invitation).await?, "oidc").await
    }

    pub async fn link_outsider(&self, viewer: &Viewer, person: Outsider) -> Result<()> {
        let (write, has_it) = (self.db.write().await?, user::Column::OidcSubject.eq(&person.subject));
        if user::Entity::find().filter(has_it).one(&write.transaction).await?.is_some_and(|it| it.no != viewer.user.no)
        {
            return Err(AppError::NameTaken.into());
        }
        let own = user::Entity::update_many().filter(user::Column::No.eq(viewer.user.no));
        own.col_expr(user::Column::OidcSubject, Expr::value(person.subject)).exec(&write.transaction).await?;
        write.commit().await
    }

    /// A name that is taken does not spend the invitation.
    async fn admit(&self, mut account: user::Model, invitation: Option<credential::Model>) -> Result<i64> {
        let (write, name) = (self.db.write().await?, account.name.clone());
        if let Some(invitation) = invitation {
            spend(&write.transaction, &invitation).await?;
            account.admin = invitation.name == ADMIN;
        }
        account.since = write.revision;
        if !insert_user(&write.transaction, account).await? {
            return Err(AppError::NameTaken.into());
        }
        write.commit_then(|| self.agents.touch()).await?;
        self.links.deliver_all();
        Ok(self.existing_user(&name).await?.no)
    }
}
