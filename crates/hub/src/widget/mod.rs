//! An agent's chat in another site: what its owner sets, and what may be embedded at all.

mod guests;
mod rates;
mod redaction;

use model::{
    agent::Runtime,
    autosend::Spent,
    error::AppError,
    ids::AgentId,
    mistake::Mistake,
    sharing::Access,
    urls::Urls,
    widget::{Embedding, Widget, WidgetPatch, checked_origin},
};
pub use rates::Rates;
pub use redaction::update_for_guest;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect, QueryTrait, sea_query::OnConflict};

use crate::{
    Hub, Result, Viewer,
    accounts::DAY,
    db::{call, chat, widget},
    handoff::{graph_at, is_published},
    now,
    prices::dollars,
};

const MAX_ORIGINS: usize = 50;

impl Hub {
    pub async fn embedding(&self, viewer: &Viewer, agent: AgentId) -> Result<Embedding> {
        self.node_of(viewer, agent, Access::Own)?;
        let source = self.origin.get().cloned().unwrap_or_default() + &Urls.path("/widget.js");
        let script_tag = format!("<script src=\"{source}\" data-agent=\"{agent}\" async></script>");
        Ok(Embedding { widget: self.widget(agent).await?, script_tag, spent_today: self.spent_by_guests(agent).await? })
    }

    pub async fn change_widget(&self, viewer: &Viewer, agent: AgentId, patch: WidgetPatch) -> Result<Embedding> {
        self.node_of(viewer, agent, Access::Own)?;
        let mut widget = patch.applied_to(self.widget(agent).await?);
        let typed = widget.origins.iter().filter(|origin| !origin.trim().is_empty());
        widget.origins = typed.map(|origin| checked_origin(origin)).collect::<std::result::Result<_, _>>()?;
        if widget.origins.len() > MAX_ORIGINS || widget.daily_budget.usd.is_some_and(|usd| usd < 0.0) {
            return Err(Mistake::BadWidget.error().into());
        }
        if widget.enabled {
            self.require_embeddable(viewer, agent).await?;
        }
        let (row, write) =
            (widget::Model { agent: agent.to_string(), body: serde_json::to_string(&widget)? }, self.db.write().await?);
        let known = OnConflict::column(widget::Column::Agent).update_column(widget::Column::Body).to_owned();
        widget::Entity::insert(row.into_active_model())
            .on_conflict(known)
            .exec_without_returning(&write.transaction)
            .await?;
        write.commit_then(|| self.agents.touch()).await?;
        self.embedding(viewer, agent).await
    }

    async fn widget(&self, agent: AgentId) -> Result<Widget> {
        let row = widget::Entity::find_by_id(agent.to_string()).one(&self.db.pool).await?;
        Ok(row.map(|row| serde_json::from_str(&row.body)).transpose()?.unwrap_or_default())
    }

    /// The sites that may frame the widget's page, also while it is off, since the page then says so. Anyone may ask.
    pub async fn widget_sites(&self, agent: AgentId) -> Result<Vec<String>> {
        Ok(self.widget(agent).await?.origins)
    }

    /// The viewer's agents whose widgets turn guests away until midnight, with their names.
    pub async fn widgets_out_of_budget(&self, viewer: &Viewer) -> Result<Vec<(AgentId, String)>> {
        let mut spent_up = Vec::new();
        for row in widget::Entity::find().all(&self.db.pool).await? {
            let agent = row.agent.parse()?;
            if self.node_of(viewer, agent, Access::Own).is_ok()
                && let Ok((name, widget)) = self.open_widget(agent).await
                && widget.daily_budget.is_reached_by(self.spent_by_guests(agent).await?)
            {
                spent_up.push((agent, name));
            }
        }
        Ok(spent_up)
    }

    /// Anyone may ask. With the agent's name.
    pub async fn open_widget(&self, agent: AgentId) -> Result<(String, Widget)> {
        let (widget, found) = (self.widget(agent).await?, self.agents.get(agent).filter(|(_, it)| !it.removed));
        let (_, found) = found.filter(|_| widget.enabled && !widget.origins.is_empty()).ok_or(AppError::NotFound)?;
        Ok((found.name, widget))
    }

    /// It looks at every agent that a new chat could reach.
    pub async fn require_embeddable(&self, owner: &Viewer, top: AgentId) -> Result<()> {
        let (mut agents, mut checked) = (vec![top], 0);
        while let Some(&agent) = agents.get(checked) {
            self.require_fit_for_guests(owner, agent)?;
            for chip in graph_at(&self.db.pool, &agent.to_string(), i64::MAX).await?.items {
                agents.extend((!agents.contains(&chip.agent_id)).then_some(chip.agent_id));
            }
            checked += 1;
        }
        if is_published(&self.db.pool, top).await? { Ok(()) } else { Err(AppError::NotPublished.into()) }
    }

    /// Another runtime has a shell, and another person's agent spends their money.
    pub(crate) fn require_fit_for_guests(&self, owner: &Viewer, id: AgentId) -> Result<()> {
        let (_, agent) = self.agents.get(id).ok_or(AppError::NotFound)?;
        let is_fit = agent.runtime == Runtime::Builtin && self.node_of(owner, id, Access::Own).is_ok();
        if is_fit { Ok(()) } else { Err(AppError::NotForGuests(agent.name).into()) }
    }

    async fn spent_by_guests(&self, agent: AgentId) -> Result<Spent> {
        use call::Column::{CacheRead, CacheWrite, Chat, Cost, Input, Output, Time};
        let midnight = now() - now() % DAY;
        let chats = chat::Entity::find().filter(chat::Column::GuestOf.eq(agent.to_string()));
        let chats = chats.filter(chat::Column::UpdatedAt.gte(midnight - DAY)).select_only().column(chat::Column::No);
        let calls = call::Entity::find().filter(Chat.in_subquery(chats.into_query())).filter(Time.gte(midnight));
        let calls = calls.select_only().columns([Input, Output, CacheRead, CacheWrite, Cost]);
        let (mut spent, mut total) = (Spent::default(), None);
        for (input, output, read, written, cost) in
            calls.into_tuple::<(i64, i64, i64, i64, Option<i64>)>().all(&self.db.pool).await?
        {
            spent.tokens += (input + output + read + written).cast_unsigned();
            spent.has_unpriced |= cost.is_none();
            total = cost.map(|cost| cost + total.unwrap_or(0)).or(total);
        }
        Ok(Spent { cost_usd: total.map(dollars), ..spent })
    }
}
