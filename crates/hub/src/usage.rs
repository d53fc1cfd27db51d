//! Tokens and cost, summed over the calls that a viewer may see.

use chrono::DateTime;
use model::{
    Millis,
    usage::{Spend, Usage, UsageGroup, UsageGrouping, UsageReport},
};
use sea_orm::{
    ColumnTrait, ConnectionTrait, JoinType, QueryTrait,
    sea_query::{Expr, ExprTrait},
};

use crate::{
    Hub, Result, Viewer,
    db::{call, chat},
    prices::dollars,
};

const COUNTS: [&str; 4] = ["input", "output", "cache_read", "cache_write"];

impl Hub {
    /// `from` is inclusive and `to` exclusive. Days are those of UTC.
    pub async fn usage(
        &self,
        viewer: &Viewer,
        from: Option<Millis>,
        to: Option<Millis>,
        by: UsageGrouping,
    ) -> Result<UsageReport> {
        // A chat holds the sums of its calls, which spares a scan of every call.
        let needs_calls = from.is_some() || to.is_some() || matches!(by, UsageGrouping::Model | UsageGrouping::Day);
        let table = if needs_calls { "calls" } else { "chats" };
        let key = match by {
            UsageGrouping::Agent => Expr::col((chat::Entity, chat::Column::Agent)),
            UsageGrouping::Project => Expr::col((chat::Entity, chat::Column::Folder)),
            UsageGrouping::Chat => Expr::col((chat::Entity, chat::Column::Id)),
            UsageGrouping::Model => Expr::col((call::Entity, call::Column::Model)),
            UsageGrouping::Day => Expr::cust("CAST(calls.time / 86400000 AS TEXT)"),
        };
        // PostgreSQL sums whole numbers to a decimal.
        let sum = |column: &'static str| Expr::col((table, column)).sum().cast_as("BIGINT");
        let mut query = viewer.chats().into_query();
        query.clear_selects().expr(key.clone()).exprs(COUNTS.map(sum)).expr(sum("cost")).add_group_by([key]);
        if needs_calls {
            let of_chat = Expr::col((call::Entity, call::Column::Chat)).equals((chat::Entity, chat::Column::No));
            query.expr(Expr::col((call::Entity, call::Column::Cost)).count()).join(
                JoinType::InnerJoin,
                call::Entity,
                of_chat,
            );
            query.and_where_option(from.map(|from| call::Column::Time.gte(from)));
            query.and_where_option(to.map(|to| call::Column::Time.lt(to)));
        } else {
            query.expr(sum("priced_calls"));
        }
        let (mut groups, mut total, mut total_cost) = (Vec::new(), Usage::default(), None);
        for row in self.db.pool.query_all(&query).await? {
            let number = |index: usize| row.try_get_by_index::<Option<i64>>(index).map(Option::unwrap_or_default);
            let usage =
                Usage { input: number(1)?, output: number(2)?, cache_read: number(3)?, cache_write: number(4)? };
            let cost = (number(6)? > 0).then_some(number(5)?);
            let mut key = row.try_get_by_index::<Option<String>>(0)?.unwrap_or_default();
            if by == UsageGrouping::Day {
                key = DateTime::from_timestamp(key.parse::<i64>()? * 86_400, 0)
                    .unwrap_or_default()
                    .date_naive()
                    .to_string();
            }
            total += usage;
            total_cost = total_cost.into_iter().chain(cost).reduce(i64::saturating_add);
            if usage.total() > 0 {
                groups.push(UsageGroup { key, usage, cost_usd: cost.map(dollars) });
            }
        }
        groups.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(UsageReport { total: Spend { usage: total, cost_usd: total_cost.map(dollars) }, groups })
    }
}
