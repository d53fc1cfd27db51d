//! What a person does to a queue.

use std::{path::Path, sync::Arc};

use anyhow::{Result, bail};
use model::{
    choice::{ChoicePatch, Choices, take_skill_slug},
    error::{AppError, AppResult},
    ids::{AgentId, ChatId, RowId, ThreadId, TurnId},
    link::Beginning,
    mistake::Mistake,
    queue::{Queue, QueueRequest, RowPatch},
    text::{checked_prompt, one_line},
};
use uuid::Uuid;

use super::{Desk, rows::Row};
use crate::{
    Node,
    agents::Profile,
    now,
    offers::defaults,
    skills::{self, Skill},
    store::OwnTurn,
    workspace::top_of,
};

/// A new chat's first prompt. Without a model, it takes the agent's usual one.
pub struct Wanted<'a> {
    pub text: &'a str,
    pub model: Option<&'a String>,
    pub skill: Option<&'a String>,
}

/// A wanted prompt, checked against the agent's folder and skills as they are now.
pub(super) struct Start {
    folder: String,
    text: String,
    skill: Option<String>,
    /// All that the agent has there.
    skills: Vec<Skill>,
}

impl<'a> From<&'a Row> for Wanted<'a> {
    fn from(row: &'a Row) -> Self {
        Self { text: &row.text, model: row.model.as_ref(), skill: row.skill.as_ref() }
    }
}

impl Node {
    pub(crate) async fn use_queue(self: &Arc<Self>, agent: AgentId, request: QueueRequest) -> Result<Queue> {
        let (profile, mut started) = (self.agents.get(agent)?, None);
        if let QueueRequest::Send(row, version) = request {
            started = Some(self.send_by_hand(&profile, row, version).await?);
        }
        // The answer shows the desk as this edit left it, although the dispatcher may take the row at once.
        let mut edited = None;
        self.change_desk(agent, |desk| {
            let (before, version) = self.queues.with_version(agent);
            self.edit(&profile, desk, request)?;
            edited = Some((desk.clone(), version + u64::from(*desk != *before)));
            Ok(())
        })
        .await?;
        let (desk, version) = edited.ok_or(AppError::Internal)?;
        Ok(Queue { started, ..self.view_queue(agent, (&desk, version)).await? })
    }

    fn edit(&self, profile: &Profile, desk: &mut Desk, request: QueueRequest) -> AppResult<()> {
        match request {
            QueueRequest::View | QueueRequest::Send(..) => Ok(()),
            QueueRequest::Add(row, patch) => desk.rows.add(row, self.checked_row(profile, patch)?, now()),
            QueueRequest::Change(row, patch) => desk.rows.change(row, self.checked_row(profile, patch)?, now()),
            QueueRequest::Move(row, next) => desk.rows.move_before(row, next),
            QueueRequest::Delete(row) => desk.rows.delete(row).map(|()| desk.end_run_if_empty(now())),
            QueueRequest::Undo(row) => desk.rows.undo(row),
            QueueRequest::Confirm(row) => desk.rows.confirm(row),
            QueueRequest::Resolve(row, resolution) => desk.rows.resolve(row, resolution),
            QueueRequest::Configure(patch) => desk.configure(*patch, now()),
            QueueRequest::Resume(way) => desk.resume(way, now()),
        }
    }

    fn checked_row(&self, profile: &Profile, patch: RowPatch) -> AppResult<RowPatch> {
        let ChoicePatch(Choices { model, mut skill, .. }) =
            ChoicePatch::checked(Choices { model: patch.model, skill: patch.skill, ..Choices::default() })?;
        if let Some(slug) = skill.as_mut().filter(|slug| !slug.is_empty()) {
            let folder = self.folder_for(profile, None)?;
            *slug = skills::find(&self.skills(profile, Path::new(&folder)), slug)?.slug.clone();
        }
        let text = patch.text.map(|text| checked_prompt(&text, true)).transpose()?;
        Ok(RowPatch { text, model, skill, editor: one_line(&patch.editor, 64), ..patch })
    }

    async fn send_by_hand(self: &Arc<Self>, profile: &Profile, id: RowId, version: Option<u64>) -> Result<ChatId> {
        let row = self.queues.desk(profile.id).rows.get(id)?.clone();
        if !row.rivals.is_empty() || version.is_some_and(|version| version != row.version) {
            bail!(AppError::RowChanged);
        }
        let folder = self.start_for(profile, &(&row).into())?.folder;
        let top = top_of(Path::new(&folder));
        let tree = self.queues.lock_of(top);
        let commits = self.queues.desk(profile.id).settings.commit_before_send;
        let _alone = if commits { Some(tree.lock().await) } else { None };
        if commits {
            if self.has_turn_in(top).await? {
                bail!(Mistake::TreeBusy.error());
            }
            if let Some(refusal) = self.commit_between_rows(profile.id, Some(&folder)).await? {
                bail!(refusal);
            }
        }
        let turn = self.turn_for(profile, (&row).into(), false).await?;
        let chat = ChatId(turn.thread.0);
        let sending = self.change_desk_and_prompt(profile.id, |desk| {
            let taken = desk.rows.take(id)?;
            desk.end_run_if_empty(now());
            if taken.says_the_same_as(&row) { Ok(Some(turn)) } else { Err(AppError::RowChanged) }
        });
        sending.await.inspect_err(|_| self.drop_baseline(chat)).map(|()| chat)
    }

    pub(super) fn start_for(&self, profile: &Profile, row: &Wanted<'_>) -> AppResult<Start> {
        let folder = self.folder_for(profile, Some(self.queue_folder(profile).ok_or(AppError::NoFolder)?))?;
        let skills = self.skills(profile, Path::new(&folder));
        let mut text = checked_prompt(row.text, false)?;
        let mut skill = row.skill.map(|slug| skills::find(&skills, slug).map(|it| it.slug.clone())).transpose()?;
        if let Some((slug, rest)) = take_skill_slug(&text, skills.iter().map(|skill| skill.slug.as_str())) {
            skill = Some(slug.to_owned());
            text = rest;
        }
        Ok(Start { folder, text, skill, skills })
    }

    /// The first turn of a new chat. It also notes the state that the chat's folder begins in.
    pub(crate) async fn turn_for(&self, profile: &Profile, row: Wanted<'_>, unattended: bool) -> AppResult<OwnTurn> {
        let Start { folder, text, skill, skills } = self.start_for(profile, &row)?;
        let usual = defaults(profile, &skills);
        // Another model may not have that effort.
        let effort = usual.effort.filter(|_| row.model.is_none() || row.model == usual.model.as_ref());
        let choices = Choices { model: row.model.cloned().or(usual.model), effort, mode: None, skill };
        let (thread, length) = (ThreadId(Uuid::now_v7()), self.queues.desk(profile.id).settings.max_title_length);
        self.record_baseline(ChatId(thread.0), &folder).await;
        let beginning =
            Beginning { agent: profile.id, title: one_line(&text, length as usize), folder, choices, time: now() };
        let (id, kit) = (TurnId(Uuid::now_v7()), self.guard.published_kit(profile.id));
        Ok(OwnTurn { thread, id, text, unattended, beginning: Some(beginning), kit })
    }

    pub(crate) async fn uncommitted_for(&self, agent: AgentId) -> AppResult<Vec<String>> {
        self.uncommitted(&self.queue_folder(&*self.agents.get(agent)?).ok_or(AppError::NoFolder)?).await
    }
}
