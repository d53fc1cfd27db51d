//! Files that go with a prompt. Each is uploaded first, and becomes a blob of the chat when the prompt is sent.

use history::content::Blobs;
use model::{
    Millis,
    chat::Upload,
    entry::{AttachedFile, image_type},
    error::{AppError, MAX_ATTACHED_FILES, MAX_ATTACHED_MB},
    ids::{TurnId, UploadId},
    link::{Attachment, Past},
    text::file_name,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, sea_query::Expr};

use crate::{
    Hub, Result, Viewer,
    chats::{open_turns, thread_of},
    db::{Write, chat, upload},
    now,
};

/// How long a file that is never sent is kept.
const KEPT_FOR: Millis = 7 * 86_400_000;

impl Hub {
    pub async fn upload(&self, viewer: &Viewer, name: &str, bytes: Vec<u8>) -> Result<Upload> {
        if bytes.len() > MAX_ATTACHED_MB << 20 {
            return Err(AppError::LargeAttachments.into());
        }
        let told = Upload { id: UploadId(uuid::Uuid::now_v7()), name: file_name(name), bytes: bytes.len() as u64 };
        let write = self.db.write().await?;
        upload::Entity::delete_many()
            .filter(upload::Column::CreatedAt.lt(now() - KEPT_FOR))
            .exec(&write.transaction)
            .await?;
        let row = upload::Model {
            id: told.id.to_string(),
            owner: viewer.user.no,
            name: told.name.clone(),
            created_at: now(),
            bytes,
        };
        write.insert::<upload::Entity>([row]).await?;
        write.commit().await?;
        Ok(told)
    }

    pub(crate) async fn attached(&self, chat: i64, named: Vec<AttachedFile>) -> Result<Vec<Attachment>> {
        let mut files = Vec::new();
        for AttachedFile { name, blob } in named {
            files.extend(self.blob_of(chat, blob.id).await?.map(|blob| Attachment { name, bytes: blob.bytes }));
        }
        Ok(files)
    }

    /// The attachments that go with a new thread's first prompt, after a fork or a pass.
    pub(crate) async fn inherited_files(&self, chat: &chat::Model) -> Result<Vec<Attachment>> {
        if !open_turns(&self.db.pool, chat.no).await?.is_empty() {
            return Ok(Vec::new());
        }
        let past = thread_of(&self.db.pool, chat.no).await?.past.map(|past| rmp_serde::from_slice::<Past>(&past));
        self.attached(chat.no, past.transpose()?.map(|past| past.files).unwrap_or_default()).await
    }

    /// What the viewer had attached to a turn that never started.
    pub(crate) async fn uploads_of(&self, viewer: &Viewer, turn: TurnId) -> Result<Vec<Upload>> {
        let mut uploads = Vec::new();
        for id in waiting_ids(turn) {
            let own = upload::Entity::find_by_id(id).filter(upload::Column::Owner.eq(viewer.user.no));
            if let Some(row) = own.one(&self.db.pool).await? {
                uploads.push(Upload { id: row.id.parse()?, name: row.name, bytes: row.bytes.len() as u64 });
            }
        }
        Ok(uploads)
    }

    pub(crate) async fn uploaded(&self, viewer: &Viewer, ids: &[UploadId]) -> Result<Vec<Attachment>> {
        if ids.len() > MAX_ATTACHED_FILES {
            return Err(AppError::LargeAttachments.into());
        }
        let (mut files, mut bytes) = (Vec::new(), 0);
        for id in ids {
            let own = upload::Entity::find_by_id(id.to_string()).filter(upload::Column::Owner.eq(viewer.user.no));
            let row = own.one(&self.db.pool).await?.ok_or(AppError::UploadGone)?;
            bytes += row.bytes.len();
            if bytes > MAX_ATTACHED_MB << 20 {
                return Err(AppError::LargeAttachments.into());
            }
            files.push(Attachment { name: row.name, bytes: row.bytes });
        }
        Ok(files)
    }
}

impl Write<'_> {
    pub async fn keep_attachments(&self, chat: i64, files: &[Attachment]) -> Result<()> {
        let mut blobs = Blobs::default();
        for file in files {
            blobs.add(image_type(&file.bytes).unwrap_or("application/octet-stream"), &file.bytes);
        }
        for blob in blobs.0 {
            self.add_blob(chat, blob).await?;
        }
        Ok(())
    }

    /// The uploads get ids that follow from their turn's, and stay until it starts, in case it is withdrawn.
    pub async fn spend_uploads(&self, turn: TurnId, ids: &[UploadId]) -> Result<()> {
        for (id, waiting) in ids.iter().zip(waiting_ids(turn)) {
            let spent = upload::Entity::update_many().filter(upload::Column::Id.eq(id.to_string()));
            spent.col_expr(upload::Column::Id, Expr::value(waiting)).exec(&self.transaction).await?;
        }
        Ok(())
    }

    pub async fn drop_uploads(&self, turn: TurnId) -> Result<()> {
        upload::Entity::delete_many()
            .filter(upload::Column::Id.is_in(waiting_ids(turn)))
            .exec(&self.transaction)
            .await?;
        Ok(())
    }
}

/// The ids of the uploads of a turn that waits, in the order of its attachments.
fn waiting_ids(turn: TurnId) -> impl Iterator<Item = String> {
    (0..MAX_ATTACHED_FILES).map(move |index| UploadId::derive(&[&turn.to_string(), &index.to_string()]).to_string())
}
