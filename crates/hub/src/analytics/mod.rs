//! Tokens, cost, speed and tool use, over the chats that a viewer may see.

pub mod csv;
mod details;
mod scope;
mod sums;

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, NaiveDateTime};
use chrono_tz::Tz;
use model::{
    analytics::{UsageFilter, UsageGrouping, UsageReport},
    ids::AgentId,
};
pub use scope::Scope;
use sea_orm::EntityTrait;
pub use sums::Sum;

use crate::{
    Hub, Result, Viewer,
    db::{node, totals::SLOT_MILLIS},
};

/// `None` for a name that no zone has.
pub fn time_in(zone: &str, time: model::Millis) -> Option<NaiveDateTime> {
    Some(DateTime::from_timestamp_millis(time)?.with_timezone(&Tz::from_str_insensitive(zone).ok()?).naive_local())
}

impl Hub {
    pub async fn usage(&self, viewer: &Viewer, filter: &UsageFilter, by: UsageGrouping) -> Result<UsageReport> {
        let scope = self.scope(viewer, filter).await?;
        let machines = node::Entity::find().all(&self.db.pool).await?;
        let machines: HashMap<_, _> = machines.into_iter().map(|node| (node.id, node.name)).collect();
        let (mut groups, mut total) = (BTreeMap::<String, (String, Sum)>::new(), Sum::default());
        for (stored, sum) in self.sums(&scope, by).await? {
            total.add(sum);
            for (key, name) in self.groups_of(viewer, stored, (by, scope.zone), &machines)? {
                groups.entry(key).or_insert((name, Sum::default())).1.add(sum);
            }
        }

        if by == UsageGrouping::Chat {
            for (chat, sight) in self.partial_chats(viewer).await? {
                if let Some((title, _)) = groups.get_mut(&chat.id).filter(|_| !sight.sees_title) {
                    *title = self.as_seen(viewer, chat, &sight).await?.title;
                }
            }
        }

        // Any other filter would tell what a private chat is about, or whose it is.
        let UsageFilter { from, to, timezone, agent, machine, .. } = filter.clone();
        let is_coarse = *filter == UsageFilter { from, to, timezone, agent, machine, ..UsageFilter::default() };
        let mut others_private = Sum::default();
        if let Some(private) = scope.others_private().filter(|_| is_coarse) {
            let sums = self.sums(&private, UsageGrouping::Agent).await?;
            sums.into_iter().for_each(|(_, sum)| others_private.add(sum));
        }
        Ok(UsageReport {
            total: total.spend(),
            tokens_per_second: total.tokens_per_second(),
            groups: groups.into_iter().map(|(key, (name, sum))| sum.as_group(key, name)).collect(),
            others_private: others_private.spend(),
        })
    }

    /// The keys and names of the groups that one of the database's sums counts in.
    fn groups_of(
        &self,
        viewer: &Viewer,
        stored: String,
        (by, zone): (UsageGrouping, Tz),
        machines: &HashMap<String, String>,
    ) -> Result<Vec<(String, String)>> {
        let self_named = |key: String| (key.clone(), key);
        Ok(vec![match by {
            UsageGrouping::Agent | UsageGrouping::Machine => {
                let (node, agent) =
                    self.agents.get(stored.parse::<AgentId>()?).ok_or(model::error::AppError::Internal)?;
                let machine = machines.get(&node.to_string()).cloned().unwrap_or_default();
                match by {
                    UsageGrouping::Machine => (node.to_string(), machine),
                    _ if machines.len() > 1 => (stored, format!("{} · {machine}", agent.name)),
                    _ => (stored, agent.name),
                }
            }
            UsageGrouping::Label if !stored.is_empty() => {
                let labels = self.labels_seen_by(viewer, Some(&stored))?.into_iter();
                let names: BTreeMap<_, _> =
                    labels.map(|label| (label.look.name.to_lowercase(), label.look.name)).collect();
                if !names.is_empty() {
                    return Ok(names.into_iter().collect());
                }
                self_named(String::new())
            }
            UsageGrouping::Person => self_named(viewer.name_of(stored.parse()?)),
            UsageGrouping::Chat => {
                stored.split_once(' ').map(|(id, title)| (id.into(), title.into())).unwrap_or_default()
            }
            UsageGrouping::Day | UsageGrouping::Month => {
                let start = DateTime::from_timestamp_millis(stored.parse::<i64>()? * SLOT_MILLIS).unwrap_or_default();
                let day = start.with_timezone(&zone).date_naive().to_string();
                self_named(if by == UsageGrouping::Day { day } else { day[..day.len() - "-dd".len()].to_owned() })
            }
            UsageGrouping::Model | UsageGrouping::Project | UsageGrouping::Label => self_named(stored),
        }])
    }
}
