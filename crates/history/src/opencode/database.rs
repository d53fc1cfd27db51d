//! Reads the chat tables of `opencode.db`. The same file holds credentials, so only named tables and columns are read.

use std::{collections::HashMap, path::Path};

use futures::executor::block_on;
use serde_json::{Value, json};
use sqlx::{
    ConnectOptions, Connection, Row, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteRow},
};

use super::{Copy, Generation, Place, data};
use crate::{Error, source::hash};

/// Rows change in place, but only those of the latest messages, so the stamp need not visit every part.
const STAMPS: &str = "
    SELECT s.id, s.time_created, s.time_updated, s.title,
        (SELECT count(*) FROM message WHERE session_id = s.id) AS messages,
        (SELECT max(time_updated) FROM (SELECT time_updated FROM message WHERE session_id = s.id
            ORDER BY time_created DESC, id DESC LIMIT 3)) AS latest,
        (SELECT count(*) + sum(time_updated % 1000000007) FROM part WHERE message_id IN (SELECT id FROM message
            WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 3)) AS parts
    FROM session s";
const STAMPS_V2: &str = "
    SELECT s.id, s.time_created, s.time_updated, s.title,
        (SELECT count(*) FROM session_message WHERE session_id = s.id) AS messages,
        (SELECT max(time_updated) FROM (SELECT time_updated FROM session_message WHERE session_id = s.id
            ORDER BY seq DESC LIMIT 3)) AS latest,
        0 AS parts
    FROM session_v2 s";

/// `None` if the database has tables, but none of a known generation.
pub fn sessions(path: &Path) -> Result<Option<Vec<(String, Place)>>, Error> {
    with_database(path, async |database| {
        let tables: Vec<String> =
            sqlx::query_scalar("SELECT name FROM sqlite_master WHERE type = 'table'").fetch_all(&mut *database).await?;
        let mut found = tables.is_empty().then(Vec::new);
        let generations = [("session", STAMPS, Generation::Tables), ("session_v2", STAMPS_V2, Generation::TablesV2)];
        for (_, query, generation) in generations.into_iter().filter(|(table, ..)| tables.iter().any(|it| it == table))
        {
            let rows = sqlx::query(query).fetch_all(&mut *database).await?;
            found.get_or_insert_default().extend(rows.iter().map(|row| {
                let numbers = ["time_updated", "latest", "messages", "parts"].map(|column| number(row, column));
                let place = Place {
                    path: path.to_owned(),
                    stamp: hash((numbers, text(row, "title"))),
                    generation,
                    created: number(row, "time_created"),
                    modified: numbers[0].max(numbers[1]),
                };
                (text(row, "id").unwrap_or_default(), place)
            }));
        }
        Ok(found)
    })
}

pub fn read(path: &Path, generation: Generation, session: &str) -> Result<Copy, Error> {
    with_database(path, async |database| {
        let mut snapshot = database.begin().await?;
        let mut rows = async |query: &'static str| sqlx::query(query).bind(session).fetch_all(&mut *snapshot).await;
        let (sessions, messages) = if generation == Generation::TablesV2 {
            let messages = rows("SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq").await?;
            let message = |row| json!({"id": text(row, "id"), "type": text(row, "type"), "data": row_data(row)});
            (rows("SELECT * FROM session_v2 WHERE id = ?").await?, messages.iter().map(message).collect())
        } else {
            let mut parts: HashMap<Option<String>, Vec<Value>> = HashMap::new();
            for row in rows("SELECT id, message_id, data FROM part WHERE session_id = ? ORDER BY id").await? {
                let part = json!({"id": text(&row, "id"), "data": row_data(&row)});
                parts.entry(text(&row, "message_id")).or_default().push(part);
            }
            let messages = rows("SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id").await?;
            let message = |row| {
                let parts = parts.remove(&text(row, "id")).unwrap_or_default();
                json!({"id": text(row, "id"), "data": row_data(row), "parts": parts})
            };
            (rows("SELECT * FROM session WHERE id = ?").await?, messages.iter().map(message).collect())
        };
        let row = sessions.first().ok_or(sqlx::Error::RowNotFound)?;
        // The names that the tree of JSON files uses.
        let mut session = json!({
            "id": session,
            "title": text(row, "title"),
            "directory": text(row, "directory"),
            "parentID": text(row, "parent_id"),
            "forkSessionID": text(row, "fork_session_id"),
            "version": text(row, "version"),
            "time": {"created": number(row, "time_created")},
        });
        if let Some(revert) = text(row, "revert") {
            session["revert"] = data(revert.as_bytes());
        }
        Ok(Copy { session, messages })
    })
}

fn with_database<T>(
    path: &Path,
    work: impl AsyncFnOnce(&mut SqliteConnection) -> Result<T, Error>,
) -> Result<T, Error> {
    let has = |suffix: &str| path.with_file_name(format!("{}-{suffix}", crate::source::file_name(path))).exists();
    // OpenCode fails to start if it meets a lock, and a reader takes one to set up the log's shared memory.
    // With no log at all nobody is writing, and an ordinary reader would create one in OpenCode's folder.
    let manner = match (has("wal"), has("shm")) {
        (false, _) => "immutable=1",
        (true, true) => "readonly_shm=1",
        (true, false) => "mode=ro",
    };
    let escaped = path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    let options = SqliteConnectOptions::new().filename(format!("file:{escaped}?{manner}")).read_only(true);
    block_on(async {
        let mut database = options.disable_statement_logging().connect().await?;
        let result = work(&mut database).await;
        database.close().await?;
        result
    })
}

fn text(row: &SqliteRow, column: &str) -> Option<String> {
    row.try_get(column).ok().flatten()
}

fn number(row: &SqliteRow, column: &str) -> i64 {
    row.try_get::<Option<i64>, _>(column).ok().flatten().unwrap_or(0)
}

fn row_data(row: &SqliteRow) -> Value {
    data(row.try_get_unchecked("data").unwrap_or_default())
}
