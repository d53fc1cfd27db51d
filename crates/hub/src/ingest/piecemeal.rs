//! Commits a frame that failed as a whole piece by piece, so that one bad piece does not hold up its node for good.

use model::{
    agent::UnreadFile,
    error::AppError,
    ids::ThreadId,
    link::{Sync, ToHub},
};

use crate::{Error, Hub, Result, db::node};

impl Hub {
    /// A transcript that cannot be stored joins `set_aside`. Its cursor stays, so the node's next link tries it again.
    pub(crate) async fn ingest_piecemeal(
        &self,
        node: &node::Model,
        bytes: &[u8],
        in_terminal: Option<&[ThreadId]>,
        set_aside: &mut Vec<(ThreadId, UnreadFile)>,
    ) -> Result<()> {
        let ToHub::Sync(frame) = rmp_serde::from_slice(bytes)? else { return Ok(()) };
        self.ingest(node, Sync { roster: frame.roster, ..Sync::default() }, None).await?;
        for row in frame.journal {
            let seq = row.seq;
            let thread = row.thread;
            if !self.ingest_piece(node, Sync { journal: vec![row], ..Sync::default() }).await? {
                tracing::error!(node = node.id, %thread, "row {seq} of the journal cannot be stored, and is passed over");
                let write = self.db.write().await?;
                write.pass_journal_row(node, seq).await?;
                write.commit().await?;
            }
        }
        for transcript in frame.transcripts {
            let thread = transcript.thread;
            let path = format!("{} ({})", transcript.state_folder, transcript.session);
            let is_aside = set_aside.iter().any(|(aside, _)| *aside == thread);
            if !is_aside && !self.ingest_piece(node, Sync { transcripts: vec![transcript], ..Sync::default() }).await? {
                set_aside
                    .push((thread, UnreadFile { path, error: Some("the hub cannot store it; see its log".into()) }));
            }
        }
        self.ingest(node, Sync::default(), in_terminal).await
    }

    /// Gives false if the fault is the piece's own: it fails twice, with a commit that works in between.
    async fn ingest_piece(&self, node: &node::Model, piece: Sync) -> Result<bool> {
        for _ in 0..2 {
            match self.ingest(node, piece.clone(), None).await {
                Err(Error(AppError::Internal)) => self.db.write().await?.commit().await?,
                result => return result.map(|()| true),
            }
        }
        Ok(false)
    }
}
