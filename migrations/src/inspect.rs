//! Looks at a database without changing it.

use std::path::{Path, PathBuf};

use sea_orm::{
    ConnectOptions, ConnectionTrait, Database, DatabaseConnection, DbBackend, DbErr, Statement,
    sqlx::sqlite::SqliteConnectOptions,
};

use crate::{Schema, connect};

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// The file is missing, or the database has no tables.
    Empty,
    /// An earlier release wrote it, and the next start upgrades it.
    Behind,
    Current,
    Newer,
    /// In SQLite's words.
    Damaged(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Schema,
    /// Reads the whole of an SQLite file.
    EveryPage,
}

/// The file that the database is in, unless it is on a server.
pub fn sqlite_file(url: Option<&str>, file: &Path) -> Option<PathBuf> {
    match url {
        None => Some(file.to_owned()),
        Some(url) if url.starts_with("sqlite") => Some(url.parse::<SqliteConnectOptions>().ok()?.get_filename().into()),
        Some(_) => None,
    }
}

pub async fn inspect(schema: Schema, url: Option<&str>, file: &Path, depth: Depth) -> Result<Condition, DbErr> {
    let inspecting = async {
        let Some(database) = read_only(url, file).await? else { return Ok(Condition::Empty) };
        let condition = condition_of(schema, &database, depth).await;
        database.close().await?;
        condition
    };
    inspecting.await.or_else(|error| {
        let text = error.to_string();
        let damage = ["database disk image is malformed", "malformed database schema", "file is not a database"];
        damage.into_iter().find(|words| text.contains(words)).map(|words| Condition::Damaged(words.into())).ok_or(error)
    })
}

/// Whether the hub has ever had a node in its own data folder. Every release's schema can tell.
pub async fn has_local_node(url: Option<&str>, file: &Path) -> Result<bool, DbErr> {
    let Some(database) = read_only(url, file).await? else { return Ok(false) };
    let ids = texts(&database, "SELECT id FROM nodes WHERE local").await?;
    database.close().await?;
    Ok(!ids.is_empty())
}

/// `None` for a file that is missing or empty. Opening an empty one would make SQLite delete the log beside it.
async fn read_only(url: Option<&str>, file: &Path) -> Result<Option<DatabaseConnection>, DbErr> {
    let Some(file) = sqlite_file(url, file) else { return connect(url, file, 1).await.map(Some) };
    match file.metadata() {
        Ok(about) if about.len() > 0 => {}
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(DbErr::Custom(error.to_string())),
        _ => return Ok(None),
    }
    // With no log nobody is writing, and an ordinary reader would leave one behind.
    let has_log = Path::new(&format!("{}-wal", file.display())).exists();
    let mut options = ConnectOptions::new("sqlite://unnamed");
    options.max_connections(1).sqlx_logging(false);
    options.map_sqlx_sqlite_opts(move |sqlite| sqlite.filename(&file).read_only(true).immutable(!has_log));
    Database::connect(options).await.map(Some)
}

pub(crate) async fn condition_of(
    schema: Schema,
    database: &DatabaseConnection,
    depth: Depth,
) -> Result<Condition, DbErr> {
    if depth == Depth::EveryPage && database.get_database_backend() == DbBackend::Sqlite {
        let verdict = texts(database, "PRAGMA quick_check(1)").await?.concat();
        if verdict != "ok" {
            return Ok(Condition::Damaged(verdict.lines().last().unwrap_or_default().to_owned()));
        }
    }
    let applied = applied_migrations(database).await?;
    let known = schema.migration_names();
    Ok(if applied.is_empty() {
        Condition::Empty
    } else if applied.iter().any(|name| !known.contains(name)) {
        Condition::Newer
    } else if applied.len() < known.len() {
        Condition::Behind
    } else {
        Condition::Current
    })
}

pub(crate) async fn applied_migrations(database: &impl ConnectionTrait) -> Result<Vec<String>, DbErr> {
    let find_table = match database.get_database_backend() {
        DbBackend::Sqlite => "SELECT name FROM sqlite_master WHERE name = 'seaql_migrations'",
        _ => "SELECT relname::text FROM pg_class WHERE oid = to_regclass('seaql_migrations')",
    };
    if texts(database, find_table).await?.is_empty() {
        return Ok(Vec::new());
    }
    texts(database, "SELECT version FROM seaql_migrations").await
}

/// The first column of every row.
pub(crate) async fn texts(database: &impl ConnectionTrait, sql: &str) -> Result<Vec<String>, DbErr> {
    let rows = database.query_all_raw(Statement::from_string(database.get_database_backend(), sql)).await?;
    rows.iter().map(|row| row.try_get_by_index(0)).collect()
}
