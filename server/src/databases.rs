//! The hub's and the node's databases, before they are opened: are they there, whole and up to date?
//!
//! Only a start upgrades them, under the data folder's lock and after it has kept a copy.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use hub::Hub;
use migrations::{Condition, Depth, Schema};
use model::error::AppError;
use node::{Node, Verdict};

use crate::data_folder::{DataFolder, FORMAT};

const COPY_FOLDER: &str = "before-upgrade";
/// The copy also holds chats that are deleted later, so it does not stay for good.
const COPY_KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Copy)]
pub struct Databases<'a> {
    pub folder: &'a DataFolder,
    /// Of the hub's, unless that is in the folder.
    pub hub_url: Option<&'a str>,
}

enum Finding {
    Usable(Condition),
    /// What is wrong, in words that follow the database's name.
    Lost(String),
}

fn path_in(folder: &Path, schema: Schema) -> PathBuf {
    folder.join(match schema {
        Schema::Hub => "hub.db",
        Schema::Node => "node/node.db",
    })
}

impl Databases<'_> {
    /// Fails, having changed nothing, unless the database can be used or has never been made.
    pub async fn check(self, schema: Schema, depth: Depth) -> Result<Condition> {
        let name = self.name(schema);
        match self.examine(schema, depth).await? {
            Finding::Usable(condition) => Ok(condition),
            Finding::Lost(fault) => bail!(
                "{name} {fault}. Nothing was changed. Put it back, or restore a backup into an empty folder with \
                 `multiagent restore FILE --data-dir DIR`, or run `multiagent recover` to go on without {}",
                match schema {
                    Schema::Hub => "its accounts, private chats and the chats whose transcripts are gone",
                    Schema::Node => "its agents' settings, queues, tasks and bots",
                }
            ),
        }
    }

    /// For a start, which holds the lock.
    pub async fn prepare(self, schemas: &[Schema]) -> Result<()> {
        let mut conditions = Vec::new();
        for schema in schemas {
            conditions.push((*schema, self.check(*schema, Depth::EveryPage).await?));
        }
        let copy = self.folder.0.join(COPY_FOLDER);
        let age = copy.metadata().and_then(|copy| copy.modified()).ok().and_then(|made| made.elapsed().ok());
        if age > Some(COPY_KEPT) {
            fs::remove_dir_all(&copy)?;
        }
        conditions.retain(|(_, condition)| *condition != Condition::Empty);
        let is_older = self.folder.format().is_some_and(|format| format < FORMAT);
        let is_behind = conditions.iter().any(|(_, condition)| *condition == Condition::Behind);
        // An upgrade that was cut off has its copy already.
        if !conditions.is_empty() && (is_older || (is_behind && !copy.exists())) {
            let kept = self.keep_copy(conditions.iter().map(|(schema, _)| *schema), &copy).await;
            kept.context("nothing was upgraded, because no copy of the databases could be kept")?;
            eprintln!("Upgrading the data. The databases as they were are kept for 30 days in {}", copy.display());
        }
        self.folder.mark_current()?;
        for (schema, _) in conditions {
            let upgraded = migrations::upgrade(schema, self.url(schema), &self.file(schema)).await;
            upgraded.with_context(|| format!("{} cannot be upgraded", self.name(schema)))?;
        }
        Ok(())
    }

    /// For a command that works beside a hub, which may be of an earlier release and must keep its schema.
    pub async fn use_as_it_is<T>(self, schema: Schema, work: impl Future<Output = Result<T>>) -> Result<T> {
        let is_behind = self.check(schema, Depth::Schema).await? == Condition::Behind;
        work.await.map_err(|error| match is_behind {
            true => error.context("this data is of an earlier release, so start MultiAgent once to upgrade it"),
            false => error,
        })
    }

    /// For `doctor`. A database that has never been made gives nothing.
    pub async fn verdict(self, schema: Schema) -> Option<(Verdict, String)> {
        let name = self.name(schema);
        Some(match self.check(schema, Depth::EveryPage).await {
            Ok(Condition::Empty) => return None,
            Ok(Condition::Behind) => (Verdict::Fine, format!("Database: {name} is whole; the next start upgrades it")),
            Ok(_) => (Verdict::Fine, format!("Database: {name} is whole")),
            Err(error) => (Verdict::Fault, format!("Database: {error:#}")),
        })
    }

    pub async fn snapshot(self, schema: Schema, to: &Path) -> Result<()> {
        Ok(migrations::snapshot(schema, self.url(schema), &self.file(schema), to).await?)
    }

    /// Sets a lost database aside, and makes a new one.
    pub async fn recover(self, config: &hub::Config) -> Result<()> {
        let mut has_recovered = false;
        for schema in [Schema::Hub, Schema::Node] {
            let Finding::Lost(fault) = self.examine(schema, Depth::EveryPage).await? else { continue };
            println!("{} {fault}.", self.name(schema));
            self.set_aside(schema)?;
            match schema {
                Schema::Hub => {
                    migrations::upgrade(schema, self.hub_url, &self.file(schema)).await?;
                    println!("The next start reads this machine's transcripts again. Other machines must join anew.");
                }
                Schema::Node => self.recover_node(config).await?,
            }
            has_recovered = true;
        }
        if !has_recovered {
            println!("No database is lost or damaged, and nothing was changed.");
        }
        Ok(())
    }

    async fn recover_node(self, config: &hub::Config) -> Result<()> {
        let mut known = None;
        if self.check(Schema::Hub, Depth::Schema).await? != Condition::Empty {
            self.prepare(&[Schema::Hub]).await?;
            let hub = Hub::open(config.clone()).await.map_err(AppError::from)?;
            known = hub.local_node().await.map_err(AppError::from)?;
        }
        let Some(known) = known else {
            // The credential is of a machine that no database names any more.
            let _ = fs::remove_file(self.folder.0.join("node/credential"));
            println!("Join with a new key. The hub will take this for a new machine, and list its transcripts anew.");
            return Ok(());
        };
        fs::create_dir_all(self.folder.0.join("node"))?;
        Node::recreate_database(&self.file(Schema::Node), known).await?;
        println!("This machine keeps its chats. Agents that were added by hand must be added again.");
        Ok(())
    }

    fn set_aside(self, schema: Schema) -> Result<()> {
        let Some(file) = migrations::sqlite_file(self.url(schema), &self.file(schema)) else { return Ok(()) };
        let aside = format!("{}.damaged-{}", file.display(), hub::now());
        for end in ["", "-wal", "-shm"] {
            let part = format!("{}{end}", file.display());
            if Path::new(&part).exists() {
                fs::rename(&part, format!("{aside}{end}"))?;
                println!("Kept as {aside}{end}");
            }
        }
        Ok(())
    }

    async fn examine(self, schema: Schema, depth: Depth) -> Result<Finding> {
        let name = self.name(schema);
        let inspected = migrations::inspect(schema, self.url(schema), &self.file(schema), depth).await;
        Ok(match inspected.with_context(|| format!("{name} cannot be opened"))? {
            Condition::Newer => bail!("{name} was written by a newer MultiAgent; upgrade this one"),
            Condition::Damaged(reason) => Finding::Lost(format!("is damaged ({reason})")),
            Condition::Empty if self.has_existed(schema).await => {
                let asks_for_url = schema == Schema::Hub && self.hub_url.is_none();
                let hint = if asks_for_url { " (if the hub's database is elsewhere, give --database-url)" } else { "" };
                Finding::Lost(format!("is missing or empty, although this data folder has been used{hint}"))
            }
            condition => Finding::Usable(condition),
        })
    }

    /// By what else the data folder holds.
    async fn has_existed(self, schema: Schema) -> bool {
        let has = |name: &str| self.folder.0.join(name).exists();
        let has_served = has("address") || has("search");
        match schema {
            // A URL beside a `hub.db` is a move to another database.
            Schema::Hub => has_served && !(self.hub_url.is_some() && has("hub.db")),
            Schema::Node if has("node/credential") => true,
            Schema::Node => {
                has_served && migrations::has_local_node(self.hub_url, &self.file(Schema::Hub)).await.unwrap_or(false)
            }
        }
    }

    /// The copy is laid out as a data folder, and takes its place only when it is whole.
    async fn keep_copy(self, schemas: impl Iterator<Item = Schema>, copy: &Path) -> Result<()> {
        let partial = tempfile::tempdir_in(&self.folder.0)?;
        fs::create_dir(partial.path().join("node"))?;
        for schema in schemas {
            let to = path_in(partial.path(), schema);
            self.snapshot(schema, &to).await?;
            fs::File::open(to)?.sync_all()?;
        }
        if let Some(format) = self.folder.format() {
            fs::write(partial.path().join("format"), format.to_string())?;
        }
        if copy.exists() {
            fs::remove_dir_all(copy)?;
        }
        Ok(fs::rename(partial.path(), copy)?)
    }

    fn file(self, schema: Schema) -> PathBuf {
        path_in(&self.folder.0, schema)
    }

    fn url(&self, schema: Schema) -> Option<&str> {
        self.hub_url.filter(|_| schema == Schema::Hub)
    }

    /// A URL can hold a password, and is never shown.
    fn name(self, schema: Schema) -> String {
        let file = migrations::sqlite_file(self.url(schema), &self.file(schema));
        file.map_or("the hub's database".to_owned(), |file| file.display().to_string())
    }
}
