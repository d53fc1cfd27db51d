//! The node's database after a restore, or after it was lost.

use std::path::Path;

use anyhow::Result;
use model::transcript::KnownNode;

use crate::{Node, library::source_key, store::Store};

impl Node {
    /// Makes a new database for the node that the hub knows, so that its chats stay its own.
    pub async fn recreate_database(database: &Path, known: KnownNode) -> Result<()> {
        let claims = known.sessions.iter().filter_map(|it| {
            let key = source_key(known.id, it.runtime, Path::new(&it.state_folder), &it.session);
            (key != it.thread).then_some((key, it.thread))
        });
        let store = Store::open(database).await?;
        store.take_identity(known.id, claims.collect()).await?;
        store.number_on_from(crate::now()).await?;
        store.close().await
    }
}

/// `moved` is the node's folder as it was and as it will be. A lone node's hub knows what came after the backup.
pub async fn settle_restored(database: &Path, moved: (&str, &str), is_lone: bool) -> Result<()> {
    let store = Store::open(database).await?;
    // They may have run since. The hub names those that are still open.
    for turn in store.open_turns(None).await? {
        if is_lone { store.drop_turn(turn.id).await? } else { store.ask_to_stop(turn.id).await? }
    }
    for (agent, mut desk) in store.desks().await? {
        desk.settle_restored(crate::now());
        store.save_desk(agent, &desk, None).await?;
    }
    // The machine that the backup came from may still be doing these.
    for task in store.records::<crate::tasks::Kept>(None).await? {
        store.change_record(task.id.0, |task: &mut crate::tasks::Kept| task.settings.paused = true).await?;
    }
    for bot in store.records::<crate::bots::Kept>(None).await? {
        store.change_record(bot.id.0, crate::bots::Kept::settle_restored).await?;
    }
    store.number_on_from(crate::now()).await?;
    store.move_folders(moved).await?;
    store.close().await
}
