//! A report's filter, as the chats, agents and stretch of time that it stands for.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta};
use chrono_tz::Tz;
use model::{Millis, analytics::UsageFilter, error::AppError, ids::AgentId, label::Label, mistake::Mistake};
use sea_orm::{
    ColumnTrait, Condition, EntityTrait, ExprTrait, QueryFilter, QuerySelect, QueryTrait, Select, sea_query::Expr,
};

use crate::{
    Hub, Result, Viewer,
    access::Reach,
    db::{chat, spending, storable, thread, totals::ALL_TIME, user},
};

#[derive(Clone)]
pub struct Scope {
    /// Only the legs that this person sees are counted.
    pub reach: Arc<Reach>,
    /// With tombstones.
    pub chats: Select<chat::Entity>,
    pub agents: Option<Vec<String>>,
    pub model: Option<String>,
    /// A folder. Empty is none.
    pub project: Option<String>,
    pub from: Option<Millis>,
    /// Not included.
    pub to: Option<Millis>,
    pub zone: Tz,
}

impl Scope {
    /// All that the viewer sees, for all time.
    pub fn of(viewer: &Viewer) -> Self {
        Self {
            reach: viewer.reach.clone(),
            chats: viewer.chats_and_tombstones(),
            agents: None,
            model: None,
            project: None,
            from: None,
            to: None,
            zone: Tz::UTC,
        }
    }

    /// The legs of other people's private chats on the person's own agents, in this period. Only a sum may be shown.
    pub fn others_private(&self) -> Option<Self> {
        let mut agents = self.reach.own_agents.clone();
        agents.retain(|agent| self.agents.as_ref().is_none_or(|wanted| wanted.contains(agent)));
        let private = chat::Entity::find().filter(chat::Column::Private.eq(true));
        let chats = private.filter(chat::Column::Owner.ne(self.reach.user));
        (!agents.is_empty()).then(|| Self { chats, agents: Some(agents), ..self.clone() })
    }

    /// The condition that a folder is the wanted project.
    pub fn is_project(&self, folder: Expr) -> Option<Expr> {
        self.project.as_deref().map(|wanted| if wanted.is_empty() { folder.is_null() } else { folder.eq(wanted) })
    }

    pub fn covers(&self, time: Millis) -> bool {
        self.from.is_none_or(|from| time >= from) && self.to.is_none_or(|to| time < to)
    }

    /// For what is counted by chat and not by call: the chats that ever used these agents and this model.
    pub fn whole_chats(&self) -> Select<chat::Entity> {
        let by_agents = self.agents.as_ref().map(|agents| {
            let threads = thread::Entity::find().filter(thread::Column::Agent.is_in(agents));
            chat::Column::No.in_subquery(threads.select_only().column(thread::Column::Chat).into_query())
        });
        let by_model = self.model.as_ref().map(|model| {
            let sums = spending::Entity::find().filter(spending::Column::Slot.eq(ALL_TIME));
            let sums = sums.filter(spending::Column::Model.eq(model)).select_only().column(spending::Column::Chat);
            chat::Column::No.in_subquery(sums.into_query())
        });
        let in_project = self.is_project(self.reach.folder_sql());
        self.chats.clone().filter(Condition::all().add_option(by_agents).add_option(by_model).add_option(in_project))
    }
}

impl Hub {
    pub(super) async fn scope(&self, viewer: &Viewer, filter: &UsageFilter) -> Result<Scope> {
        let zone = match filter.timezone.as_deref() {
            Some(name) => Tz::from_str_insensitive(name).map_err(|_| AppError::BadTimezone(name.to_owned()))?,
            None => Tz::UTC,
        };
        let of_person = filter.person.as_deref().map(|name| {
            let users = user::Entity::find().filter(user::Column::Name.eq(storable(name)));
            chat::Column::Owner.in_subquery(users.select_only().column(user::Column::No).into_query())
        });
        let labelled = match filter.label.as_deref() {
            None => None,
            Some(name) => {
                let has_label = labels_sql(&viewer.reach).is_in(self.label_sets_with(viewer, name).await?);
                Some(if name.is_empty() { has_label.or(labels_sql(&viewer.reach).is_null()) } else { has_label })
            }
        };
        let conditions = [
            of_person,
            labelled,
            filter.kind.map(|kind| chat::Column::Kind.eq(kind.as_str())),
            filter.chat.map(|chat| chat::Column::Id.eq(chat.to_string())),
        ];
        let on_machine =
            filter.machine.map(|node| self.agents.on(node).iter().map(|agent| agent.id).collect::<Vec<_>>());
        let agents = on_machine.or(filter.agent.map(|agent| vec![agent])).map(|agents| {
            let wanted = agents.into_iter().filter(|agent| filter.agent.is_none_or(|wanted| wanted == *agent));
            wanted.map(|agent: AgentId| agent.to_string()).collect()
        });
        Ok(Scope {
            reach: viewer.reach.clone(),
            project: filter.project.as_deref().map(storable),
            chats: viewer
                .chats_and_tombstones()
                .filter(conditions.into_iter().fold(Condition::all(), Condition::add_option)),
            agents,
            model: filter.model.as_deref().map(storable),
            from: filter.from.as_deref().map(|text| moment(text, 0, zone)).transpose()?,
            to: filter.to.as_deref().map(|text| moment(text, 1, zone)).transpose()?,
            zone,
        })
    }

    /// The values of the chats' `labels` column in which the viewer sees this label. For an empty name, no label.
    async fn label_sets_with(&self, viewer: &Viewer, name: &str) -> Result<Vec<String>> {
        let labelled = viewer.chats_and_tombstones().filter(chat::Column::Labels.is_not_null());
        let sets = labelled.select_only().column(chat::Column::Labels).distinct().into_tuple::<String>();
        let mut sets = sets.all(&self.db.pool).await?;
        let is_wanted = |labels: Vec<Label>| match name {
            "" => labels.is_empty(),
            name => labels.iter().any(|label| label.look.is_named(name)),
        };
        sets.retain(|set| self.labels_seen_by(viewer, Some(set)).is_ok_and(is_wanted));
        Ok(sets)
    }
}

/// A chat's labels, or null for a person who does not see them.
pub fn labels_sql(reach: &Reach) -> Expr {
    Expr::case(reach.sees_home_sql(), chat::Column::Labels.into_expr()).into()
}

/// A bare date points to the start of the day that is `days_on` after it.
fn moment(text: &str, days_on: i64, zone: Tz) -> Result<Millis> {
    let date = text.parse::<NaiveDate>().ok().and_then(|date| date.checked_add_signed(TimeDelta::days(days_on)));
    // Where clocks go forward at midnight, the day begins at one.
    let start = |date: NaiveDate| {
        (0..=24).find_map(|hour| {
            date.and_time(NaiveTime::MIN)
                .checked_add_signed(TimeDelta::hours(hour))?
                .and_local_timezone(zone)
                .earliest()
        })
    };
    // An offset's plus sign becomes a space unless it is escaped.
    let time = || Some(DateTime::parse_from_rfc3339(&text.replace(' ', "+")).ok()?.timestamp_millis());
    let unreadable = || Mistake::BadDate.error_with(text);
    Ok(date.and_then(start).map(|start| start.timestamp_millis()).or_else(time).ok_or_else(unreadable)?)
}
