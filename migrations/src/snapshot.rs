//! A database as it is at one moment, in a new SQLite file with the same schema, whichever release wrote it.

use std::path::Path;

use sea_orm::{
    AccessMode, ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr, IsolationLevel,
    QueryResult, Statement, TransactionTrait, Value,
    sea_query::{Expr, ExprTrait, Order, Query},
};

use crate::{
    Schema, connect,
    inspect::{applied_migrations, texts},
};

/// Few, because a row can hold an attachment of 20 MB.
const ROWS_AT_ONCE: u64 = 32;
const TABLES: &str =
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('seaql_migrations', 'sqlite_sequence')";

struct Column {
    name: String,
    /// As SQLite has it.
    kind: String,
}

/// Others may go on using the database meanwhile.
pub async fn snapshot(schema: Schema, url: Option<&str>, file: &Path, to: &Path) -> Result<(), DbErr> {
    let database = connect(url, file, 1).await?;
    if database.get_database_backend() == DbBackend::Sqlite {
        vacuum_into(&database, to).await?;
        return database.close().await;
    }
    let from = database.begin_with_config(Some(IsolationLevel::RepeatableRead), Some(AccessMode::ReadOnly)).await?;
    let copy = connect(None, to, 1).await?;
    schema.migrate(&copy, Some(applied_migrations(&from).await?.len() as u32)).await?;
    let into = copy.begin().await?;
    for table in texts(&into, TABLES).await? {
        copy_table(&table, &from, &into).await?;
    }
    into.commit().await?;
    crate::drop_old_pages(&copy).await?;
    copy.close().await
}

async fn vacuum_into(database: &DatabaseConnection, file: &Path) -> Result<(), DbErr> {
    let values = [file.display().to_string().into()];
    database.execute_raw(Statement::from_sql_and_values(DbBackend::Sqlite, "VACUUM INTO ?", values)).await.map(drop)
}

async fn copy_table(table: &str, from: &DatabaseTransaction, into: &DatabaseTransaction) -> Result<(), DbErr> {
    let columns = columns_of(table, into).await?;
    let names = || columns.iter().map(|column| column.name.clone());
    let key = &columns[0];
    into.execute(Query::delete().from_table(table.to_owned())).await?;
    let mut after = None;
    loop {
        let mut select = Query::select();
        select.columns(names()).from(table.to_owned()).order_by(key.name.clone(), Order::Asc).limit(ROWS_AT_ONCE);
        select.and_where_option(after.map(|last: Value| Expr::col(key.name.clone()).gt(last)));
        let rows = from.query_all(&select).await?;
        let Some(last) = rows.last() else { return Ok(()) };
        after = Some(key.read(last)?);
        let mut insert = Query::insert();
        insert.into_table(table.to_owned()).columns(names());
        for row in &rows {
            let values: Result<Vec<_>, _> = columns.iter().map(|column| column.read(row).map(Expr::value)).collect();
            insert.values_panic(values?);
        }
        into.execute(&insert).await?;
    }
}

/// The primary key, which every table has in one column, comes first.
async fn columns_of(table: &str, database: &DatabaseTransaction) -> Result<Vec<Column>, DbErr> {
    let sql = "SELECT name, lower(type) FROM pragma_table_info(?) ORDER BY pk DESC, cid";
    let rows = database.query_all_raw(Statement::from_sql_and_values(DbBackend::Sqlite, sql, [table.into()])).await?;
    rows.iter().map(|row| Ok(Column { name: row.try_get_by_index(0)?, kind: row.try_get_by_index(1)? })).collect()
}

impl Column {
    fn read(&self, row: &QueryResult) -> Result<Value, DbErr> {
        Ok(match self.kind.as_str() {
            "text" => row.try_get::<Option<String>>("", &self.name)?.into(),
            "blob" => row.try_get::<Option<Vec<u8>>>("", &self.name)?.into(),
            "boolean" => row.try_get::<Option<bool>>("", &self.name)?.into(),
            "double" => row.try_get::<Option<f64>>("", &self.name)?.into(),
            _ => row.try_get::<Option<i64>>("", &self.name)?.into(),
        })
    }
}
