use sea_orm_migration::prelude::*;

use crate::schema::*;

pub struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![Box::new(Initial), Box::new(ChatTools), Box::new(Queues), Box::new(Records), Box::new(TurnTerms)]
    }
}

struct Initial;

impl MigrationName for Initial {
    fn name(&self) -> &'static str {
        "node_001_initial"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Initial {
    #[rustfmt::skip]
    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        table(db, "identity", [text_key("id")]).await?;
        table(db, "agents", [
            serial("no"), text("id"), text("slug"), text("settings"), optional_text("discovered_in"),
        ]).await?;
        unique(db, "agents", &["id"]).await?;
        table(db, "rules", [text_key("id"), text("agent"), text("scope")]).await?;
        table(db, "threads", [
            text_key("id"), text("agent"), optional_text("folder"), optional_text("model"), optional_text("session"),
            optional_text("state_folder"), flag("answered"),
        ]).await?;
        table(db, "claims", [serial("no"), text("source"), text("thread")]).await?;
        unique(db, "claims", &["source"]).await?;
        table(db, "turns", [
            serial("no"), text("id"), text("thread"), text("text"), text("state"), flag("stop_asked"), number("first_line"),
        ]).await?;
        unique(db, "turns", &["id"]).await?;
        index(db, "turns", &["thread", "state"]).await?;
        table(db, "journal", [serial("seq"), text("thread"), text("turn"), text("subject"), bytes("item")]).await?;
        unique(db, "journal", &["turn", "subject"]).await
    }
}

struct ChatTools;

impl MigrationName for ChatTools {
    fn name(&self) -> &'static str {
        "node_002_chat_tools"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for ChatTools {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    #[rustfmt::skip]
    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        add_columns(db, "agents", [or_default(text("state"), "{}")]).await?;
        add_columns(db, "threads", [or_default(text("state"), "{}")]).await?;
        run(db, "UPDATE threads SET state = json_object('choices', json_object('model', model))").await?;
        run(db, "ALTER TABLE threads DROP COLUMN model").await?;
        table(db, "attachments", [serial("no"), text("turn"), text("name"), bytes("bytes")]).await?;
        index(db, "attachments", &["turn"]).await
    }
}

struct Queues;

impl MigrationName for Queues {
    fn name(&self) -> &'static str {
        "node_003_queues"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Queues {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    #[rustfmt::skip]
    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        table(db, "desks", [text_key("agent"), text("state")]).await?;
        add_columns(db, "turns", [or_default(flag("unattended"), false), optional_text("ending")]).await?;
        table(db, "spending", [
            text_key("key"), text("agent"), text("chat"), flag("unattended"), number("time"), number("tokens"),
            optional_number("cost"), bytes("call"),
        ]).await?;
        index(db, "spending", &["agent", "time"]).await?;
        index(db, "spending", &["chat"]).await
    }
}

struct Records;

impl MigrationName for Records {
    fn name(&self) -> &'static str {
        "node_004_records"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Records {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        table(db, "records", [serial("no"), text("id"), text("kind"), text("parent"), text("state")]).await?;
        unique(db, "records", &["id"]).await?;
        index(db, "records", &["parent", "kind", "no"]).await
    }
}

struct TurnTerms;

impl MigrationName for TurnTerms {
    fn name(&self) -> &'static str {
        "node_005_turn_terms"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for TurnTerms {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        add_columns(db, "turns", [or_default(text("terms"), "{}")]).await?;
        // Who sent a waiting prompt was not kept. In a thread that a non-owner has prompted, it may be theirs.
        let of_non_owners = "thread IN (SELECT id FROM threads WHERE json_extract(state, '$.has_guest'))";
        run(db, &format!("UPDATE turns SET terms = '{{\"for_non_owner\":true}}' WHERE {of_non_owners}")).await
    }
}
