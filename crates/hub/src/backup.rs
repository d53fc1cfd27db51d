//! Fills the hub's database, SQLite or PostgreSQL, from the SQLite file that a backup holds.

use std::path::Path;

use anyhow::{Result, ensure};
use sea_orm::{
    ColumnTrait, ConnectionTrait, DatabaseTransaction, DbBackend, EntityTrait, IdenStatic, IntoActiveModel, Iterable,
    ModelTrait, PaginatorTrait, PrimaryKeyToColumn, QueryFilter, QueryOrder, QuerySelect, Statement, TransactionTrait,
    sea_query::Expr,
};

use crate::{Config, db::*};

/// Few, because a row can hold an attachment of 20 MB.
const ROWS_AT_ONCE: u64 = 32;

/// Into a database that has no chat and no machine. `moved` is the node's folder as it was and as it is now.
pub async fn restore(config: &Config, file: &Path, moved: (&str, &str)) -> Result<()> {
    let backup = migrations::open_hub(None, file).await?;
    let database = migrations::open_hub(config.database_url.as_deref(), &config.folder.join("hub.db")).await?;
    let (from, to) = (backup.begin().await?, database.begin().await?);
    let is_empty = node::Entity::find().count(&to).await? == 0 && user::Entity::find().count(&to).await? <= 1;
    ensure!(is_empty, "the database is in use already; restore into an empty one");
    copy_tables(&from, &to).await?;
    // Whoever holds a revision from before starts over.
    let epoch = Expr::value(i64::from(getrandom::u32().map_err(anyhow::Error::msg)?));
    meta::Entity::update_many()
        .col_expr(meta::Column::Value, epoch)
        .filter(meta::Column::Name.eq("epoch"))
        .exec(&to)
        .await?;
    for (table, column) in [("chats", "folder"), ("chats", "worktree"), ("threads", "folder")] {
        let sql = format!(
            "UPDATE {table} SET {column} = $2 || substr({column}, length($1) + 1) WHERE substr({column}, 1, length($1)) = $1 AND agent IN \
             (SELECT agents.id FROM agents JOIN nodes ON nodes.id = agents.node WHERE nodes.local)"
        );
        let values = [moved.0.into(), moved.1.into()];
        to.execute_raw(Statement::from_sql_and_values(to.get_database_backend(), sql, values)).await?;
    }
    to.commit().await?;
    Ok(database.close().await?)
}

async fn copy_tables(from: &DatabaseTransaction, to: &DatabaseTransaction) -> Result<()> {
    macro_rules! each {
        ($($table:ident),+) => { $(Box::pin(copy::<$table::Entity>(from, to)).await?;)+ };
    }
    each!(
        meta, user, credential, node, agent, outbox, chat, thread, turn, entry, raw_block, blob, call, spending, price,
        upload, share, setting, graph, widget, device, cutoff
    );
    Ok(())
}

async fn copy<E: EntityTrait>(from: &DatabaseTransaction, to: &DatabaseTransaction) -> Result<()>
where
    E::Model: IntoActiveModel<E::ActiveModel>,
    E::ActiveModel: Send,
{
    E::delete_many().exec(to).await?;
    let Some(key) = E::PrimaryKey::iter().next().map(PrimaryKeyToColumn::into_column) else { return Ok(()) };
    let mut rest = E::find();
    loop {
        let rows = rest.order_by_asc(key).limit(ROWS_AT_ONCE).all(from).await?;
        let Some(last) = rows.last() else { break };
        rest = E::find().filter(key.gt(last.get(key)));
        E::insert_many(rows.into_iter().map(IntoActiveModel::into_active_model)).exec_without_returning(to).await?;
    }
    if key.as_str() == "no" && to.get_database_backend() == DbBackend::Postgres {
        let table = E::default().table_name();
        to.execute_unprepared(&format!("SELECT setval(pg_get_serial_sequence('{table}', 'no'), max(no)) FROM {table}"))
            .await?;
    }
    Ok(())
}
