//! "Continue from this message": a new chat with a copy of the entries up to one, whose agent knows just those.

use std::collections::HashSet;

use model::{
    chat::{Chat, Status},
    entry::{AttachedFile, Body, Decision, Entry, Notice, RecapCause, ToolStatus},
    error::AppError,
    ids::{ChatId, EntryId, ThreadId},
    link::{ForkPoint, Layer, Past},
    question::Reply,
    sharing::Access,
    text::title_from,
    transcript::{Order, TitleSource},
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};
use uuid::Uuid;

use crate::{
    Hub, Result, Viewer,
    access::{Sight, threads_in},
    db::{Write, blob, body, chat, entry, thread},
    entries::{Backwards, after},
    handoff::{home_thread, thread_numbered},
    now,
    recap::{FORK_RECAP_BYTES, Source, recap},
};

const ROWS_PER_COPY: usize = 256;

/// Where the runtime's own copy of the session can end.
#[derive(Default)]
struct Boundary {
    /// The last entry that a transcript has, among the turns that are kept whole.
    anchor: Option<entry::Model>,
    /// The first prompt after it that is kept.
    rest_from: Option<Order>,
    prompts: usize,
    /// Of the last prompt, if the copy ends before it.
    files: Vec<AttachedFile>,
}

impl Hub {
    /// Nothing runs until its first prompt, which is when the runtime copies its session.
    pub async fn fork(&self, viewer: &Viewer, id: ChatId, entry: EntryId) -> Result<Chat> {
        let mut original = self.promptable_chat(viewer, id).await?;
        let sight = self.sight(viewer, &original).await?;
        original.title = self.title_for(viewer, original.clone()).await?;
        let last = sight.entry(&self.db.pool, entry).await?;
        let source = thread_numbered(&self.db.pool, last.thread).await?;
        if self.access_to(viewer, source.agent.parse()?) < Some(Access::Prompt) {
            return Err(AppError::ReadOnly.into());
        }
        if original.private {
            self.require_private_chats().await?;
        }
        let known = Source::known_to(&self.db.pool, &source, &original, sight.clone()).await?;
        let boundary = self.boundary(&original, &last, &known.sight).await?;
        let told = async |first| {
            recap(&self.db.pool, &known, first, Some(last.order()), FORK_RECAP_BYTES).await.map(|recap| recap.text)
        };
        let mut past = Past { recap: told(None).await?, fork: None, files: boundary.files };
        let mut state_folder = None;
        if let Some(anchor) = &boundary.anchor {
            let holder = thread_numbered(&self.db.pool, anchor.thread).await?;
            let rest = if boundary.rest_from.is_some() { Some(told(boundary.rest_from).await?) } else { None };
            past.fork = Some(ForkPoint {
                thread: holder.id.parse()?,
                after: EntryId(anchor.id),
                rest,
                skill: original.choices().skill,
            });
            state_folder = holder.state_folder;
        }
        let mut notices = vec![Notice::Forked];
        if past.fork.is_none() && boundary.prompts > 1 {
            let agent = self.agents.get(source.agent.parse()?).map(|(_, agent)| agent.name).unwrap_or_default();
            notices.push(Notice::Recapped { cause: RecapCause::CannotFork, agent, text: past.recap.clone() });
        }

        let fork = ChatId(Uuid::now_v7());
        let mut copy = copy_of(&original, fork, viewer, &source);
        // The chat's folder was chosen for another agent, perhaps on another machine.
        if source.agent != original.agent && !original.private {
            let is_same_node = home_thread(&self.db.pool, &original).await?.node == source.node;
            let asked = original.folder.clone().filter(|_| is_same_node);
            let folder = Some(self.resolve_folder(viewer, source.agent.parse()?, asked).await?);
            if !is_same_node || folder != original.folder {
                (copy.folder, copy.worktree, copy.workspace) = (folder, None, Some(copy.id.clone()));
            }
        }
        let mut write = self.db.write().await?;
        let no = write.add_chat(copy).await?;
        let thread = write.begin_leg(no, ThreadId(Uuid::now_v7()), &source.node, &source.agent).await?;
        let thread = thread::Model {
            past: Some(rmp_serde::to_vec(&past)?),
            state_folder,
            context_size: source.context_size,
            ..thread
        };
        write.save::<thread::Entity>(thread.clone()).await?;
        write.copy_entries(&sight, &last, no).await?;
        let copy = write.chat(no).await?.clone();
        let speakers = threads_in(&write.transaction, &copy).await?;
        write.chat(no).await?.has_several_agents = speakers.iter().any(|speaker| speaker.agent != source.agent);
        write.open_leg_with(&thread, notices).await?;
        // An open tab of the original gets the link.
        write.chat(original.no).await?;
        write.commit().await?;
        self.chat(viewer, fork).await
    }

    /// Neither a session nor a file is taken from outside of what is `known` to the fork's agent.
    async fn boundary(&self, chat: &chat::Model, last: &entry::Model, known: &Sight) -> Result<Boundary> {
        let is_known = async |entry: EntryId| known.entry(&self.db.pool, entry).await.is_ok();
        let (mut boundary, mut is_whole) = (Boundary::default(), self.ends_turn(chat, last).await?);
        let mut entries = Backwards::new(&self.db.pool, chat.no, Some(last.order()));
        while let Some((row, entry)) = entries.next().await? {
            if is_whole && row.layer == Layer::Transcript.as_str() && !matches!(entry.body, Body::Notice(_)) {
                let anchor = is_known(entry.id).await.then_some(row);
                return Ok(Boundary { anchor, prompts: boundary.prompts + 1, ..boundary });
            }
            if entry.is_users_prompt() {
                if let (Body::Prompt(prompt), 0) = (entry.body, boundary.prompts)
                    && is_known(entry.id).await
                {
                    boundary.files = prompt.files;
                }
                (is_whole, boundary.rest_from, boundary.prompts) = (true, Some(row.order()), boundary.prompts + 1);
            }
        }
        Ok(boundary)
    }

    /// Whether the agent did nothing more in this entry's turn.
    async fn ends_turn(&self, chat: &chat::Model, last: &entry::Model) -> Result<bool> {
        let later = after(chat.no, last.order()).limit(50);
        let later = later.all(&self.db.pool).await?.iter().map(entry::Model::entry).collect::<Result<Vec<_>>>()?;
        let next = later.iter().find(|entry| !matches!(entry.body, Body::Notice(_) | Body::Error(_)));
        let is_over = || [Status::Idle, Status::Failed].iter().any(|status| chat.status == status.as_str());
        Ok(!last.entry()?.is_users_prompt() && next.map_or_else(is_over, Entry::is_users_prompt))
    }
}

/// Its usage starts at nothing: calls stay with the thread that made them.
fn copy_of(original: &chat::Model, id: ChatId, viewer: &Viewer, source: &thread::Model) -> chat::Model {
    let mut fork = chat::Model {
        id: id.to_string(),
        owner: viewer.user.no,
        kind: original.kind.clone(),
        private: original.private,
        // It holds the original's history, and so is shown to the same people.
        open_since: original.open_since,
        title: title_from(&format!("↳ {}", original.title.trim_start_matches("↳ "))),
        title_source: TitleSource::NamedHere.as_str().into(),
        folder: original.folder.clone(),
        worktree: original.worktree.clone(),
        workspace: Some(original.workspace.clone().unwrap_or(original.id.clone())),
        forked_from: Some(original.id.clone()),
        status: Status::Idle.as_str().into(),
        created_at: original.created_at,
        updated_at: now(),
        leg: source.leg,
        ..chat::Model::default()
    };
    if source.agent != original.agent {
        fork.open_since = 0;
    } else {
        fork.set_choices(original.choices());
        fork.model.clone_from(&original.model);
    }
    fork
}

impl Write<'_> {
    async fn copy_entries(&self, sight: &Sight, last: &entry::Model, to: i64) -> Result<()> {
        let mut entries = Backwards::new(&self.transaction, last.chat, Some(last.order())).within(sight);
        let (mut rows, mut blobs) = (Vec::new(), HashSet::new());
        while let Some((mut row, mut entry)) = entries.next().await? {
            blobs.extend(entry.body.blobs());
            if close(&mut entry.body) {
                row.body = Some(body::encode(&entry)?);
            }
            rows.push(entry::Model { chat: to, revision: self.revision, ..row });
            if rows.len() == ROWS_PER_COPY {
                self.insert::<entry::Entity>(std::mem::take(&mut rows)).await?;
            }
        }
        self.insert::<entry::Entity>(rows).await?;
        for id in blobs {
            let stored =
                blob::Entity::find().filter(blob::Column::Chat.eq(last.chat)).filter(blob::Column::Id.eq(id.0));
            self.insert::<blob::Entity>(
                stored.one(&self.transaction).await?.map(|row| blob::Model { chat: to, ..row }),
            )
            .await?;
        }
        Ok(())
    }
}

/// What still goes on in the original never will in the copy. Returns whether anything changed.
fn close(body: &mut Body) -> bool {
    match body {
        Body::Tool(tool) if tool.result.status == ToolStatus::Running => tool.result.status = ToolStatus::Cancelled,
        Body::Permission(permission) if permission.decision.is_none() => permission.decision = Some(Decision::Expired),
        Body::Question(question) if question.outcome.is_none() => question.outcome = Some(Reply::Expired),
        _ => return false,
    }
    true
}
