use sea_orm_migration::prelude::*;

use crate::schema::*;

pub struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![
            Box::new(Initial),
            Box::new(ChatTools),
            Box::new(Team),
            Box::new(Handoff),
            Box::new(Widgets),
            Box::new(Spending),
            Box::new(Alerts),
            Box::new(Access),
        ]
    }
}

struct Initial;

impl MigrationName for Initial {
    fn name(&self) -> &'static str {
        "hub_001_initial"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Initial {
    #[rustfmt::skip]
    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        table(db, "meta", [text_key("name"), number("value")]).await?;

        table(db, "users", [serial("no"), text("name"), flag("admin"), optional_text("password_hash")]).await?;
        unique(db, "users", &["name"]).await?;
        table(db, "credentials", [
            text_key("hash"), text("id"), number("user_no"), text("kind"), text("name"), number("created_at"),
            optional_number("expires_at"),
        ]).await?;

        table(db, "nodes", [text_key("id"), text("name"), number("owner"), flag("local"), number("journal_seq")]).await?;
        table(db, "agents", [text_key("id"), text("node"), text("name"), text("slug"), text("runtime")]).await?;
        table(db, "outbox", [serial("no"), text("id"), text("node"), optional_bytes("command")]).await?;
        unique(db, "outbox", &["id"]).await?;

        table(db, "chats", [
            serial("no"), text("id"), number("owner"), text("agent"), text("kind"), text("title"), text("title_source"),
            optional_text("folder"), optional_text("model"), optional_text("session"), text("status"),
            flag("in_terminal"), flag("archived"), number("input"), number("output"), number("cache_read"),
            number("cache_write"), number("cost"), number("priced_calls"), number("skipped_records"),
            number("created_at"), number("updated_at"), number("first_revision"), number("revision"),
        ]).await?;
        unique(db, "chats", &["id"]).await?;
        index(db, "chats", &["owner", "kind", "archived", "updated_at", "no"]).await?;
        index(db, "chats", &["revision"]).await?;
        table(db, "threads", [
            serial("no"), text("id"), number("chat"), text("node"), optional_text("session"),
            optional_text("state_folder"), optional_text("chosen_model"), optional_text("parent"),
            optional_text("parent_call"), number("born"), optional_bytes("cursor"),
        ]).await?;
        unique(db, "threads", &["id"]).await?;
        index(db, "threads", &["chat"]).await?;
        index(db, "threads", &["parent"]).await?;
        table(db, "turns", [
            serial("no"), text("id"), number("chat"), number("sender"), bytes("prompt"), text("state"),
        ]).await?;
        unique(db, "turns", &["id"]).await?;
        index(db, "turns", &["chat"]).await?;

        table(db, "entries", [
            serial("no"), number("chat"), number("thread"), number("id"), number("position"), number("tie"),
            text("layer"), number("revision"), optional_bytes("body"),
        ]).await?;
        unique(db, "entries", &["chat", "id"]).await?;
        index(db, "entries", &["chat", "position", "tie"]).await?;
        index(db, "entries", &["chat", "revision"]).await?;
        table(db, "raw_blocks", [serial("no"), number("thread"), number("first_line"), bytes("zstd")]).await?;
        unique(db, "raw_blocks", &["thread", "first_line"]).await?;
        table(db, "blobs", [serial("no"), number("chat"), number("id"), text("media_type"), bytes("zstd")]).await?;
        unique(db, "blobs", &["chat", "id"]).await?;

        table(db, "calls", [
            serial("no"), number("owner"), number("key"), number("chat"), number("thread"), number("born"),
            text("model"), number("time"), number("input"), number("output"), number("cache_read"),
            number("cache_write"), number("cache_write_1h"), optional_number("duration"), optional_number("cost"),
        ]).await?;
        unique(db, "calls", &["owner", "key"]).await?;
        index(db, "calls", &["chat"]).await?;
        table(db, "prices", [
            text_key("model"), real("input"), real("output"), real("cache_read"), real("cache_write"),
        ]).await
    }
}

struct ChatTools;

impl MigrationName for ChatTools {
    fn name(&self) -> &'static str {
        "hub_002_chat_tools"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for ChatTools {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    #[rustfmt::skip]
    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        add_columns(db, "agents", [optional_text("labels"), or_default(flag("removed"), false)]).await?;
        add_columns(db, "chats", [
            or_default(number("leg"), 0), or_default(flag("pinned"), false), or_default(flag("unread"), false),
            optional_text("labels"), optional_text("chosen_model"), optional_text("effort"), optional_text("mode"),
            optional_text("skill"), optional_text("worktree"), optional_text("workspace"), optional_text("forked_from"),
        ]).await?;
        add_columns(db, "threads", [
            or_default(text("agent"), ""), or_default(number("leg"), 0), or_default(number("inherited_lines"), 0),
            optional_bytes("past"), optional_number("context_used"), optional_number("context_size"),
        ]).await?;
        run(db, "UPDATE threads SET agent = (SELECT agent FROM chats WHERE chats.no = threads.chat)").await?;
        run(db, "UPDATE chats SET chosen_model = (SELECT max(chosen_model) FROM threads WHERE threads.chat = chats.no)").await?;
        run(db, "ALTER TABLE threads DROP COLUMN chosen_model").await?;
        run(db, "DROP INDEX chats_owner_kind_archived_updated_at_no").await?;
        index(db, "chats", &["owner", "kind", "archived", "pinned", "updated_at", "no"]).await?;
        index(db, "chats", &["forked_from"]).await?;
        index(db, "chats", &["workspace"]).await?;
        table(db, "uploads", [text_key("id"), number("owner"), text("name"), number("created_at"), bytes("bytes")]).await
    }
}

struct Team;

impl MigrationName for Team {
    fn name(&self) -> &'static str {
        "hub_003_team"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Team {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    #[rustfmt::skip]
    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        add_columns(db, "users", [
            or_default(flag("disabled"), false), optional_text("oidc_subject"), or_default(number("since"), 0),
        ]).await?;
        unique(db, "users", &["oidc_subject"]).await?;
        add_columns(db, "chats", [or_default(flag("private"), false), or_default(number("open_since"), 0)]).await?;
        index(db, "chats", &["private"]).await?;
        index(db, "turns", &["state"]).await?;
        table(db, "shares", [serial("no"), text("agent"), optional_number("user_no"), text("level"), number("since")]).await?;
        table(db, "settings", [text_key("name"), text("value")]).await?;
        run(db, "CREATE INDEX outbox_waiting ON outbox (node, no) WHERE command IS NOT NULL").await
    }
}

struct Handoff;

impl MigrationName for Handoff {
    fn name(&self) -> &'static str {
        "hub_004_handoff"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Handoff {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    #[rustfmt::skip]
    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        table(db, "graphs", [serial("no"), text("agent"), number("version"), number("revision"), number("time"), text("body")]).await?;
        unique(db, "graphs", &["agent", "version"]).await?;
        add_columns(db, "chats", [optional_text("control")]).await?;
        add_columns(db, "threads", [optional_text("part"), optional_text("stretches")]).await?;
        add_columns(db, "turns", [optional_bytes("card")]).await
    }
}

struct Widgets;

impl MigrationName for Widgets {
    fn name(&self) -> &'static str {
        "hub_005_widgets"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Widgets {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        table(db, "widgets", [text_key("agent"), text("body")]).await?;
        add_columns(db, "chats", [optional_text("guest_of")]).await?;
        run(db, "CREATE INDEX chats_of_guests ON chats (guest_of, updated_at) WHERE guest_of IS NOT NULL").await
    }
}

struct Spending;

impl MigrationName for Spending {
    fn name(&self) -> &'static str {
        "hub_006_spending"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Spending {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    #[rustfmt::skip]
    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        table(db, "spending", [
            serial("no"), number("slot"), number("chat"), number("thread"), text("model"), number("input"), number("output"),
            number("cache_read"), number("cache_write"), number("cost"), number("priced_calls"), number("cache_write_1h"), number("unpriced_tokens"),
            number("timed_output"), number("duration"),
        ]).await?;
        for slot in ["-1", "CASE WHEN calls.time > 0 THEN calls.time / 900000 ELSE 0 END"] {
            run(db, &format!(
                "INSERT INTO spending (slot, chat, thread, model, input, output, cache_read, cache_write, cost, priced_calls, \
                 cache_write_1h, unpriced_tokens, timed_output, duration) \
                 SELECT {slot}, chat, thread, model, sum(input), sum(output), sum(cache_read), sum(cache_write), \
                 sum(coalesce(cost, 0)), count(cost), sum(cache_write_1h), \
                 sum(CASE WHEN cost IS NULL THEN input + output + cache_read + cache_write ELSE 0 END), \
                 sum(CASE WHEN duration > 0 THEN output ELSE 0 END), sum(coalesce(duration, 0)) \
                 FROM calls GROUP BY 1, 2, 3, 4"
            )).await?;
        }
        unique(db, "spending", &["slot", "chat", "thread", "model"]).await
    }
}

struct Alerts;

impl MigrationName for Alerts {
    fn name(&self) -> &'static str {
        "hub_007_alerts"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Alerts {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        table(
            db,
            "devices",
            [text_key("endpoint"), text("credential"), text("p256dh"), text("auth"), text("language")],
        )
        .await?;
        // Partial, so that no other query is drawn to it.
        run(db, "CREATE INDEX chats_waiting ON chats (owner) WHERE status = 'waiting'").await
    }
}

struct Access;

impl MigrationName for Access {
    fn name(&self) -> &'static str {
        "hub_008_access"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Access {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    #[rustfmt::skip]
    async fn up(&self, db: &SchemaManager) -> Result<(), DbErr> {
        add_columns(db, "chats", [or_default(flag("has_several_agents"), false)]).await?;
        run(db, "UPDATE chats SET has_several_agents = TRUE WHERE leg > 0 AND ( \
            EXISTS (SELECT 1 FROM threads WHERE threads.chat = chats.no AND threads.agent <> chats.agent) OR \
            EXISTS (SELECT 1 FROM entries JOIN threads ON threads.no = entries.thread \
                WHERE entries.chat = chats.no AND threads.agent <> chats.agent))").await?;
        add_columns(db, "threads", [optional_text("folder")]).await?;

        table(db, "cutoffs", [
            serial("no"), number("chat"), text("agent"), number("time"), number("changed_at"), number("last_row"),
            optional_number("prompt_row"), number("position"), number("tie"), flag("in_own_turn"),
        ]).await?;
        index(db, "cutoffs", &["chat"]).await?;
        // Those whose share has ended already keep what they have been shown so far.
        run(db, &format!(
            "INSERT INTO cutoffs (chat, agent, time, changed_at, last_row, position, tie, in_own_turn) \
             SELECT DISTINCT chats.no, threads.agent, chats.updated_at, chats.updated_at, \
                 (SELECT coalesce(max(no), 0) FROM entries), {}, 0, FALSE \
             FROM threads JOIN chats ON chats.no = threads.chat JOIN nodes ON nodes.id = threads.node \
             WHERE nodes.owner <> chats.owner AND NOT EXISTS (SELECT 1 FROM shares WHERE shares.agent = threads.agent \
                 AND (shares.user_no IS NULL OR shares.user_no = chats.owner))",
            i64::MAX
        )).await
    }
}
