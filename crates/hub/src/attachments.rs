//! Files that go with a prompt. Each is uploaded first, and becomes a blob of the chat when the prompt is sent.

use history::content::Blobs;
use model::{
    Millis,
    chat::Upload,
    entry::{AttachedFile, image_type},
    error::{AppError, MAX_ATTACHED_FILES, MAX_ATTACHED_MB},
    ids::UploadId,
    link::{Attachment, Past},
    text::file_name,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};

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

    pub async fn spend_uploads(&self, ids: &[UploadId]) -> Result<()> {
        let spent = upload::Column::Id.is_in(ids.iter().map(UploadId::to_string));
        upload::Entity::delete_many().filter(spent).exec(&self.transaction).await?;
        Ok(())
    }
}
