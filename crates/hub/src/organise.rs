//! What a person sets on chats: title, archive, pin, unread mark, labels, and the choices for the next turn.

use model::{
    chat::{Chat, ChatAction, ChatPatch, MAX_PAGE},
    choice::{ChoicePatch, Choices},
    error::AppError,
    ids::ChatId,
    link::Command,
    mistake::Mistake,
    text::checked_name,
    transcript::TitleSource,
};
use uuid::Uuid;

use crate::{
    Hub, Result, Viewer,
    access::Sight,
    db::{OPEN_TO_ALL, chat, thread},
    handoff::home_thread,
};

impl Hub {
    pub async fn change_chat(&self, viewer: &Viewer, id: ChatId, patch: ChatPatch) -> Result<Chat> {
        let ChatPatch { shared, title, archived, pinned, unread, model, effort, mode, skill } = patch;
        let chat = self.visible_chat(viewer, id).await?;
        let title = title.as_deref().map(checked_name).transpose()?;
        let mut choices = ChoicePatch::checked(Choices { model, effort, mode, skill })?;
        // Only its owner has an unread mark.
        let unread = unread.filter(|_| chat.owner == viewer.user.no);
        if !choices.is_empty() {
            self.require_prompting(viewer, &chat)?;
        }
        if title.is_some() || archived.is_some() || pinned.is_some() {
            self.require_organising(viewer, &chat)?;
        }
        // All have one title. It must not tell an owner what they no longer see, nor be replaced by one who cannot see it.
        if title.is_some() && chat.owner != viewer.user.no {
            let owners_sight = Sight::of_owner(&self.db.pool, &chat).await?;
            if owners_sight.is_partial() || self.sight(viewer, &chat).await?.is_partial() {
                return Err(Mistake::RenamingPartialChat.error().into());
            }
        }
        if shared.is_some() {
            viewer.require_own(&chat)?;
            if chat.private {
                return Err(AppError::NotInPrivate.into());
            }
            // It may hold what its owner no longer sees.
            if shared == Some(true) && !viewer.reach.has_agent(&chat.agent) {
                return Err(AppError::ReadOnly.into());
            }
        }
        if let Some(slug) = choices.0.skill.as_mut().filter(|slug| !slug.is_empty()) {
            let skills = self.offer(viewer, chat.agent.parse()?, chat.working_folder(), false).await?.skills;
            let found =
                skills.into_iter().find(|skill| skill.id.to_lowercase() == slug.trim_start_matches('/').to_lowercase());
            *slug = found.ok_or_else(|| AppError::NoSuchSkill(slug.clone()))?.id;
        }
        let (mut write, command) = (self.db.write().await?, format!("choose {}", Uuid::now_v7()));
        let thread = home_thread(&write.transaction, &chat).await?;
        if let Some(shared) = shared {
            write.open_chat_since(chat.no, if shared { OPEN_TO_ALL } else { 0 }).await?;
        }
        let (row, node) = (write.chat(chat.no).await?, thread.node.parse()?);
        if let Some(title) = title {
            (row.title, row.title_source) = (title, TitleSource::NamedHere.as_str().into());
        }
        (row.archived, row.pinned) = (archived.unwrap_or(row.archived), pinned.unwrap_or(row.pinned));
        row.unread = unread.unwrap_or(row.unread);
        row.set_choices(choices.applied_to(row.choices()));
        if !choices.is_empty() {
            let changes_model = row.chosen_model != chat.chosen_model;
            let agent = thread.agent.parse()?;
            let is_default = !chat.private && !self.is_guest(viewer, agent);
            let choose = Command::Choose {
                thread: thread.id.parse()?,
                agent,
                patch: choices,
                is_default,
                spares_earlier: false,
            };
            write.enqueue(command.clone(), &thread.node, &choose).await?;
            if changes_model {
                write.save::<thread::Entity>(thread::Model { context_size: None, ..thread }).await?;
            }
        }
        write.commit_then(|| _ = shared.inspect(|_| self.agents.touch())).await?;
        if shared == Some(false) {
            self.end_turns_without_access().await?;
        }
        // The choice is the default of the agent's next chat, which may be started at once.
        self.delivered(node, &command).await?;
        self.chat(viewer, id).await
    }

    fn require_organising(&self, viewer: &Viewer, chat: &chat::Model) -> Result<()> {
        viewer.require_own(chat).or_else(|_| self.require_prompting(viewer, chat))
    }

    /// Nothing is done if the viewer may not do it to one of the chats.
    pub async fn act_on_chats(&self, viewer: &Viewer, ids: &[ChatId], action: ChatAction) -> Result<()> {
        if ids.len() as u64 > MAX_PAGE {
            return Err(Mistake::TooManyChats.error_with(MAX_PAGE).into());
        }
        let mut chats = Vec::new();
        for id in ids {
            let chat = self.visible_chat(viewer, *id).await?;
            match action {
                ChatAction::Unread(_) if chat.owner != viewer.user.no => continue,
                // Labels are the agent's, and its owner sees them.
                ChatAction::AddLabel(_) if chat.private => return Err(AppError::NotInPrivate.into()),
                ChatAction::AddLabel(_) | ChatAction::RemoveLabel(_) => self.require_prompting(viewer, &chat)?,
                ChatAction::Delete => viewer.require_own(&chat)?,
                _ => self.require_organising(viewer, &chat)?,
            }
            chats.push(chat);
        }
        match &action {
            ChatAction::AddLabel(label) => return self.assign_label(viewer, &chats, label).await,
            ChatAction::RemoveLabel(label) => return self.unassign_label(viewer, &chats, label).await,
            ChatAction::Delete => return self.delete(&chats).await,
            ChatAction::Archived(_) | ChatAction::Pinned(_) | ChatAction::Unread(_) => {}
        }
        let mut write = self.db.write().await?;
        for chat in chats {
            let row = write.chat(chat.no).await?;
            match action {
                ChatAction::Archived(archived) => row.archived = archived,
                ChatAction::Pinned(pinned) => row.pinned = pinned,
                ChatAction::Unread(unread) => row.unread = unread,
                _ => {}
            }
        }
        write.commit().await
    }
}
