//! The one query that sums calls.

use model::{
    analytics::{UsageGroup, UsageGrouping},
    usage::{Spend, Usage},
};
use sea_orm::{
    ColumnTrait, ConnectionTrait, QueryTrait,
    sea_query::{Expr, ExprTrait, Func, Query, SelectStatement},
};

use super::{Scope, scope::labels_sql};
use crate::{
    Hub, Result,
    db::{
        DELETED, chat,
        totals::{ALL_TIME, SLOT_MILLIS, SUMMED},
    },
    prices::dollars,
};

/// The agent that made a call. Looking a thread up is slow, so it is done only where it can be another's.
const AGENT: &str = "CASE WHEN chats.has_several_agents \
    THEN (SELECT agent FROM threads WHERE threads.no = spending.thread) ELSE chats.agent END";
/// The agent whose chat it was when a call was made, by itself or by a sub-agent.
const CALLER: &str = "coalesce((SELECT agent FROM threads WHERE threads.chat = chats.no AND threads.part IS NULL \
    AND threads.no <= spending.thread ORDER BY threads.no DESC LIMIT 1), chats.agent)";
/// The folder that a call was made in, if its chat has been passed on since or works on another machine.
const EARLIER_FOLDER: &str =
    "CASE WHEN chats.leg > 0 THEN (SELECT folder FROM threads WHERE threads.no = spending.thread) END";

/// The chats that one query sums.
#[derive(Clone, Copy, PartialEq)]
enum Among {
    /// Those that the person sees to this day.
    Followed,
    /// Their own chats in which they have lost a share. These are summed call by call, up to that moment.
    CutOff,
}

/// Of the `SUMMED` columns.
#[derive(Clone, Copy, Default)]
pub struct Sum([i64; 10]);

impl Sum {
    pub fn add(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, amount)| *sum = sum.saturating_add(amount));
    }

    pub fn spend(self) -> Spend {
        let [input, output, cache_read, cache_write, cost, priced_calls, ..] = self.0;
        Spend {
            usage: Usage { input, output, cache_read, cache_write },
            cost_usd: (priced_calls > 0).then(|| dollars(cost)),
        }
    }

    /// Makes these the chat's totals.
    pub fn write_to(self, chat: &mut chat::Model) {
        [chat.input, chat.output, chat.cache_read, chat.cache_write, chat.cost, chat.priced_calls, ..] = self.0;
    }

    pub fn tokens_per_second(self) -> Option<f64> {
        let [.., timed_output, duration] = self.0;
        (duration > 0).then(|| timed_output as f64 * 1000.0 / duration as f64)
    }

    pub fn as_group(self, key: String, name: String) -> UsageGroup {
        let (Spend { usage, cost_usd }, [.., cache_write_1h, unpriced_tokens, _, _]) = (self.spend(), self.0);
        UsageGroup {
            key,
            name,
            usage,
            cost_usd,
            cache_write_1h,
            unpriced_tokens,
            tokens_per_second: self.tokens_per_second(),
        }
    }
}

impl Hub {
    /// By what the database knows of the grouping: agents for machines, sets of labels, accounts' numbers, slots for
    /// days and months, and a chat's id followed by its title. A key may come twice.
    pub(crate) async fn sums(&self, scope: &Scope, by: UsageGrouping) -> Result<Vec<(String, Sum)>> {
        let mut sums = Vec::new();
        let mut rows = self.db.pool.query_all(&query(scope, by, Among::Followed)).await?;
        if !scope.reach.is_alone {
            rows.extend(self.db.pool.query_all(&query(scope, by, Among::CutOff)).await?);
        }
        for row in rows {
            let mut sum = Sum::default();
            for (index, amount) in sum.0.iter_mut().enumerate() {
                *amount = row.try_get_by_index(index + 1)?;
            }
            if sum.spend().usage.total() > 0 {
                sums.push((row.try_get_by_index::<Option<String>>(0)?.unwrap_or_default(), sum));
            }
        }
        Ok(sums)
    }
}

fn query(scope: &Scope, by: UsageGrouping, among: Among) -> SelectStatement {
    let key = match by {
        UsageGrouping::Agent | UsageGrouping::Machine => Expr::cust(AGENT),
        UsageGrouping::Model => Expr::cust("spending.model"),
        UsageGrouping::Project => folder(scope),
        UsageGrouping::Label => labels_sql(&scope.reach),
        UsageGrouping::Person => Expr::cust("CAST(chats.owner AS TEXT)"),
        UsageGrouping::Chat => {
            Expr::cust(format!("CASE WHEN chats.kind <> '{DELETED}' THEN chats.id || ' ' || chats.title END"))
        }
        UsageGrouping::Day | UsageGrouping::Month => Expr::cust("CAST(spending.slot AS TEXT)"),
    };
    let column = |name: &'static str| Expr::col(("spending", name));
    let bounds = [scope.from, scope.to];
    let mut query = scope.chats.clone().into_query();
    // PostgreSQL sums whole numbers to a decimal.
    query.clear_selects().expr(key).exprs(SUMMED.map(|name| column(name).sum().cast_as("BIGINT")));
    query.add_group_by([Expr::cust("1")]).from_clear();

    if among == Among::CutOff {
        let calls = calls_as_sums(scope).and_where(Expr::cust("calls.chat IN (SELECT chat FROM cutoffs)")).take();
        let is_newer = format!(
            "EXISTS (SELECT 1 FROM cutoffs WHERE cutoffs.chat = chats.no AND cutoffs.time < spending.called_at \
             AND cutoffs.agent IN ({CALLER}, {AGENT}))"
        );
        query.from_subquery(calls, "spending");
        query.and_where(Expr::cust(is_newer).not().or(Expr::cust(AGENT).is_in(&scope.reach.own_agents)));
    } else if bounds.iter().flatten().any(|bound| bound % SLOT_MILLIS != 0) {
        query.from_subquery(calls_as_sums(scope), "spending");
    } else if bounds == [None; 2] && !matches!(by, UsageGrouping::Day | UsageGrouping::Month) {
        query.from("spending").and_where(column("slot").eq(ALL_TIME));
    } else {
        query.from("spending").and_where(column("slot").gte(Ord::max(scope.from.unwrap_or(0), 0) / SLOT_MILLIS));
        query.and_where_option(scope.to.map(|to| column("slot").lt(to / SLOT_MILLIS)));
    }
    // With a cross join SQLite keeps this order. The other way round, it would read the period again for every chat.
    query.cross_join("chats").and_where(column("chat").equals(("chats", "no")));
    if !scope.reach.is_alone {
        let is_cut_off = scope.reach.is_cut_off_sql();
        query.and_where(if among == Among::CutOff { is_cut_off } else { is_cut_off.not() });
        query.cond_where(scope.reach.sees_legs_of_sql(&Expr::cust(AGENT)));
    }
    query.and_where_option(scope.is_project(folder(scope)));
    query.and_where_option(scope.model.as_ref().map(|model| column("model").eq(model)));
    query.and_where_option(scope.agents.as_ref().map(|agents| Expr::cust(AGENT).is_in(agents))).take()
}

/// The project of a call. A sub-agent's owner is not told that of a chat whose own agent they do not see.
fn folder(scope: &Scope) -> Expr {
    let own = Expr::case(scope.reach.sees_home_sql(), chat::Column::Folder.into_expr());
    Func::coalesce([Expr::cust(EARLIER_FOLDER), own.into()]).into()
}

/// For a period that splits a slot.
fn calls_as_sums(scope: &Scope) -> SelectStatement {
    let columns = format!(
        "calls.time AS called_at, calls.time / {SLOT_MILLIS} AS slot, chat, thread, model, \
         input, output, cache_read, cache_write, cache_write_1h, \
         coalesce(cost, 0) AS cost, CASE WHEN cost IS NULL THEN 0 ELSE 1 END AS priced_calls, \
         CASE WHEN cost IS NULL THEN input + output + cache_read + cache_write ELSE 0 END AS unpriced_tokens, \
         CASE WHEN duration > 0 THEN output ELSE 0 END AS timed_output, coalesce(duration, 0) AS duration"
    );
    let (mut calls, time) = (Query::select(), || Expr::col(("calls", "time")));
    calls.expr(Expr::cust(columns)).from("calls").and_where_option(scope.from.map(|from| time().gte(from)));
    calls.and_where_option(scope.to.map(|to| time().lt(to))).take()
}
