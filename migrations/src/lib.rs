//! The schemas of the hub and of the node, and how their databases are opened.
//! A released migration never changes; a new one is added after it. The hub's also run on PostgreSQL.

mod hub;
mod inspect;
mod lock;
mod node;
mod schema;
mod snapshot;

use std::{path::Path, time::Duration};

pub use inspect::{Condition, Depth, has_local_node, inspect, sqlite_file};
pub use lock::{HubLock, LockState};
use sea_orm::{
    ConnectOptions, ConnectionTrait, Database, DatabaseConnection, DbBackend, DbErr,
    sqlx::sqlite::{SqliteJournalMode, SqliteSynchronous},
};
use sea_orm_migration::MigratorTrait;
pub use snapshot::snapshot;

#[derive(Clone, Copy, PartialEq)]
pub enum Schema {
    Hub,
    Node,
}

impl Schema {
    fn migration_names(self) -> Vec<String> {
        let migrations = match self {
            Self::Hub => hub::Migrator::migrations(),
            Self::Node => node::Migrator::migrations(),
        };
        migrations.iter().map(|migration| migration.name().to_owned()).collect()
    }

    /// Applies this many of the pending migrations, or all.
    async fn migrate(self, database: &DatabaseConnection, steps: Option<u32>) -> Result<(), DbErr> {
        match self {
            Self::Hub => hub::Migrator::up(database, steps).await,
            Self::Node => node::Migrator::up(database, steps).await,
        }
    }
}

/// Opens the hub's database at `url`, or else the SQLite file.
pub async fn open_hub(url: Option<&str>, file: &Path) -> Result<DatabaseConnection, DbErr> {
    open(Schema::Hub, connect(url, file, 4).await?).await
}

/// With its single connection, the node's transactions run one after another.
pub async fn open_node(file: &Path) -> Result<DatabaseConnection, DbErr> {
    open(Schema::Node, connect(None, file, 1).await?).await
}

/// A new database gets its schema. An older one stays as it is, since an earlier release may be running on it.
async fn open(schema: Schema, database: DatabaseConnection) -> Result<DatabaseConnection, DbErr> {
    match inspect::condition_of(schema, &database, Depth::Schema).await? {
        Condition::Empty => schema.migrate(&database, None).await?,
        Condition::Newer => return Err(DbErr::Custom("it was written by a newer MultiAgent; upgrade this one".into())),
        _ => {}
    }
    Ok(database)
}

/// Brings a database's schema up to date. Nobody else may be using it.
pub async fn upgrade(schema: Schema, url: Option<&str>, file: &Path) -> Result<(), DbErr> {
    let database = open(schema, connect(url, file, 1).await?).await?;
    schema.migrate(&database, None).await?;
    database.close().await
}

/// SQLite's log holds earlier versions of pages, and with them text that has been erased.
pub async fn drop_old_pages(database: &DatabaseConnection) -> Result<(), DbErr> {
    if database.get_database_backend() == DbBackend::Sqlite {
        database.execute_unprepared("PRAGMA wal_checkpoint(TRUNCATE)").await?;
    }
    Ok(())
}

/// To a database whose schema is up to date, or will be made so.
pub async fn connect(url: Option<&str>, file: &Path, connections: u32) -> Result<DatabaseConnection, DbErr> {
    // A path is not put into a URL, where `?` and `%` in it would have a meaning.
    let file = url.is_none().then(|| file.to_owned());
    let mut options = ConnectOptions::new(url.unwrap_or("sqlite://unnamed"));
    // A server may have restarted since a connection was last used.
    let is_server = url.is_some_and(|url| !url.starts_with("sqlite"));
    let trusted_for = if is_server { Duration::from_millis(250) } else { Duration::from_secs(30) };
    options.max_connections(connections).sqlx_logging(false).test_before_acquire_if_idle_for(trusted_for);
    options.map_sqlx_sqlite_opts(move |sqlite| {
        let sqlite = if let Some(file) = &file { sqlite.filename(file) } else { sqlite };
        sqlite
            .create_if_missing(true)
            // For a new file. An import then makes half the system calls.
            .page_size(8192)
            .journal_mode(SqliteJournalMode::Wal)
            // An acknowledged prompt must survive a power cut.
            .synchronous(SqliteSynchronous::Full)
            .row_buffer_size(512)
            .busy_timeout(Duration::from_secs(30))
            .pragma("journal_size_limit", "16777216")
            // Otherwise the text of a deleted chat stays in the file's free pages.
            .pragma("secure_delete", "on")
    });
    Database::connect(options).await
}

/// Declares the SeaORM entity of a table, in a module of its own.
#[macro_export]
macro_rules! table {
    ($module:ident = $name:literal { $($fields:tt)* }) => {
        pub mod $module {
            use sea_orm::entity::prelude::*;

            #[derive(Clone, Debug, Default, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = $name)]
            pub struct Model { $($fields)* }

            #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
            pub enum Relation {}

            impl ActiveModelBehavior for ActiveModel {}
        }
    };
}
