//! Threads: what was chosen for each, what its agent has been told, and which took its place.

use anyhow::{Context, Result};
use model::{
    chat::TurnState,
    choice::{ChoicePatch, Choices},
    entry::RecapCause,
    ids::{AgentId, ThreadId, TurnId},
    link::{Attachment, JournalItem, Past, ThreadSpec},
};
use sea_orm::{
    ActiveModelTrait,
    ActiveValue::{NotSet, Set},
    ColumnTrait, ConnectionTrait, EntityTrait, ExprTrait, IntoActiveModel, Iterable, QueryFilter, TransactionTrait,
    sea_query::{Expr, OnConflict},
};
use serde::{Deserialize, Serialize};

use super::{
    Store, Turn,
    journal::{Terms, append, states},
    tables::{attachment, claim, journal, thread, turn},
};

#[derive(Clone, Debug)]
pub struct Thread {
    pub id: ThreadId,
    pub agent: AgentId,
    pub folder: Option<String>,
    pub session: Option<String>,
    pub state_folder: Option<String>,
    /// Until the agent has answered once, its session holds nothing and may be replaced.
    pub answered: bool,
    pub state: ThreadState,
}

/// Stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadState {
    pub choices: Choices,
    pub past: Option<Past>,
    /// Without a folder, it takes its agent's: it was started while the node was offline.
    pub began_here: bool,
    /// For a private chat, the chat that began its folder.
    pub private: Option<model::ids::ChatId>,
    /// Its predecessor was retired, and the hub has not sent the recap yet.
    pub awaits_recap: bool,
    /// The session is a copy of the one that the chat was forked from.
    pub is_copy: bool,
    /// The session has yet to be told of the past, and given instructions that are no system prompt.
    pub needs_briefing: bool,
    /// The skill that the session was last told of.
    pub skill_told: Option<String>,
    /// Turns in a row whose request the provider rejected.
    pub rejections: u32,
    pub successor: Option<ThreadId>,
    /// Its chat was deleted.
    pub forgotten: bool,
    /// A fork of the deleted chat still knows its attachments by their paths.
    pub lends_attachments: bool,
    /// For a successor, the first thread of its line.
    pub first: Option<ThreadId>,
    /// AutoSend began its chat.
    pub is_autosent: bool,
    /// Someone but the owner has prompted it. AutoFix would go on with their work after their share has ended.
    pub has_guest: bool,
    /// As it came with the last prompt.
    pub kit: Option<model::handoff::Kit>,
    /// The last turn in which it handed its chat off.
    pub passed_in: Option<TurnId>,
    pub is_subagent: bool,
    pub in_widget: bool,
    /// The names of its background jobs, so that the chat can be told of their end even after a crash.
    pub jobs: Vec<String>,
    /// How many notices it has had between turns. It orders them.
    pub notices: u32,
    /// What its tools did in turns that its session has dropped. The next prompt tells the agent.
    pub unrecorded: String,
    /// The chat has said that the agent does not trust its folder.
    pub told_of_distrust: bool,
}

impl Thread {
    /// What its spending and its checks are kept under, whichever successor takes its place.
    pub fn first(&self) -> ThreadId {
        self.state.first.unwrap_or(self.id)
    }
}

impl Store {
    /// A prompt that is known already changes nothing. One for a retired thread goes to its successor.
    pub async fn accept_prompt(
        &self,
        spec: ThreadSpec,
        id: TurnId,
        text: String,
        files: Vec<Attachment>,
        choices: ChoicePatch,
        stop_asked: bool,
    ) -> Result<ThreadId> {
        let transaction = self.0.begin().await?;
        let unattended = spec.unattended;
        let terms = Terms { for_non_owner: spec.by_guest, choices };
        let thread = match latest(&transaction, spec.id).await? {
            Some(mut known) => {
                known.state.has_guest |= spec.by_guest;
                known.state.kit = spec.kit.or(known.state.kit);
                save(&transaction, &known).await?;
                known.id
            }
            None => {
                let ThreadSpec {
                    id,
                    agent,
                    folder,
                    model,
                    session,
                    state_folder,
                    effort,
                    mode,
                    skill,
                    past,
                    private,
                    by_guest,
                    kit,
                    is_subagent,
                    in_widget,
                    unattended: _,
                } = spec;
                let state = ThreadState {
                    choices: Choices { model, effort, mode, skill },
                    past,
                    private,
                    began_here: session.is_none(),
                    has_guest: by_guest,
                    is_subagent,
                    in_widget,
                    kit,
                    ..ThreadState::default()
                };
                save(
                    &transaction,
                    &Thread { id, agent, folder, answered: session.is_some(), session, state_folder, state },
                )
                .await?;
                id
            }
        };
        let turn = turn::ActiveModel {
            no: NotSet,
            id: Set(id.to_string()),
            thread: Set(thread.to_string()),
            text: Set(text),
            state: Set(TurnState::Queued.as_str().to_owned()),
            stop_asked: Set(stop_asked),
            first_line: Set(0),
            unattended: Set(unattended),
            ending: Set(None),
            terms: Set(serde_json::to_string(&terms)?),
        };
        let known = OnConflict::column(turn::Column::Id).do_nothing().to_owned();
        if turn::Entity::insert(turn).on_conflict(known).exec_without_returning(&transaction).await? > 0 {
            for Attachment { name, bytes } in files {
                let row = attachment::ActiveModel {
                    no: NotSet,
                    turn: Set(id.to_string()),
                    name: Set(name),
                    bytes: Set(bytes),
                };
                attachment::Entity::insert(row).exec_without_returning(&transaction).await?;
            }
        }
        transaction.commit().await?;
        Ok(thread)
    }

    pub async fn thread(&self, id: ThreadId) -> Result<Thread> {
        find(&self.0, id).await?.context("a turn without a thread")
    }

    /// With the choices that hold for this turn of it.
    pub async fn thread_for(&self, turn: &Turn) -> Result<Thread> {
        let mut thread = self.thread(turn.thread).await?;
        if let Some(stored) = self.turn(turn.id).await? {
            thread.state.choices = stored.terms.choices.applied_to(thread.state.choices);
        }
        Ok(thread)
    }

    /// With `spares_earlier`, the turns that are open keep what they had. Otherwise the change reaches them too.
    pub async fn choose(&self, id: ThreadId, patch: &ChoicePatch, spares_earlier: bool) -> Result<()> {
        let transaction = self.0.begin().await?;
        let Some(mut thread) = find(&transaction, id).await? else { return Ok(()) };
        let open = turn::Entity::find().filter(turn::Column::Thread.eq(id.to_string()));
        for mut row in
            open.filter(turn::Column::State.is_in(states(|state| !state.is_over()))).all(&transaction).await?
        {
            let mut terms: Terms = serde_json::from_str(&row.terms)?;
            let keep = |changed: &Option<String>, kept: Option<String>, now: &Option<String>| match changed {
                Some(_) if spares_earlier => kept.or(Some(now.clone().unwrap_or_default())),
                Some(_) => None,
                None => kept,
            };
            let kept = terms.choices.0;
            let now = &thread.state.choices;
            terms.choices = ChoicePatch(Choices {
                model: keep(&patch.0.model, kept.model, &now.model),
                effort: keep(&patch.0.effort, kept.effort, &now.effort),
                mode: keep(&patch.0.mode, kept.mode, &now.mode),
                skill: keep(&patch.0.skill, kept.skill, &now.skill),
            });
            row.terms = serde_json::to_string(&terms)?;
            turn::Entity::update(row.into_active_model().reset_all()).exec(&transaction).await?;
        }
        thread.state.choices = patch.applied_to(thread.state.choices);
        // It may have been this that was rejected.
        if patch.0.model.is_some() || patch.0.effort.is_some() {
            thread.state.rejections = 0;
        }
        save(&transaction, &thread).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn known_thread(&self, id: ThreadId) -> Result<Option<Thread>> {
        find(&self.0, id).await
    }

    pub async fn threads_with_jobs(&self) -> Result<Vec<ThreadId>> {
        let rows = thread::Entity::find().filter(Expr::cust("json_array_length(state, '$.jobs') > 0"));
        rows.all(&self.0).await?.iter().map(|row| Ok(row.id.parse()?)).collect()
    }

    /// The thread that now takes this one's prompts.
    pub async fn latest_thread(&self, id: ThreadId) -> Result<ThreadId> {
        Ok(latest(&self.0, id).await?.map_or(id, |thread| thread.id))
    }

    /// A thread that was never prompted here is not known, and is left so.
    pub async fn change_thread(&self, id: ThreadId, change: impl FnOnce(&mut Thread)) -> Result<()> {
        let transaction = self.0.begin().await?;
        if let Some(mut thread) = find(&transaction, id).await? {
            change(&mut thread);
            save(&transaction, &thread).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Saves the provider's session, and claims its transcript so that it is not listed as another chat.
    pub async fn bind_session(
        &self,
        turn: &Turn,
        session: &str,
        state_folder: Option<String>,
        source: Option<ThreadId>,
        inherited_lines: u64,
    ) -> Result<()> {
        let transaction = self.0.begin().await?;
        let thread = find(&transaction, turn.thread).await?.context("a turn without a thread")?;
        let is_copy = inherited_lines > 0;
        // A copy may hold the original's skill, which must be called off if the fork has another. The same one is told again.
        let inherited = thread.state.past.as_ref().and_then(|past| past.fork.as_ref()?.skill.clone());
        let skill_told = inherited.filter(|skill| is_copy && thread.state.choices.skill.as_ref() != Some(skill));
        let state = ThreadState { is_copy, needs_briefing: true, skill_told, ..thread.state };
        save(
            &transaction,
            &Thread { session: Some(session.to_owned()), state_folder: state_folder.clone(), state, ..thread },
        )
        .await?;
        if let Some(source) = source {
            let row = claim::ActiveModel {
                no: NotSet,
                source: Set(source.to_string()),
                thread: Set(turn.thread.to_string()),
            };
            let known = OnConflict::column(claim::Column::Source).update_column(claim::Column::Thread).to_owned();
            claim::Entity::insert(row).on_conflict(known).exec_without_returning(&transaction).await?;
        }
        append(
            &transaction,
            turn,
            vec![JournalItem::Session { id: session.to_owned(), state_folder, inherited_lines }],
        )
        .await?;
        Ok(transaction.commit().await?)
    }

    /// Moves `turn`, which no agent has seen, and those behind it to a new thread. `undo` takes back its entries.
    pub async fn retire(&self, turn: &Turn, cause: RecapCause, mut undo: Vec<JournalItem>) -> Result<ThreadId> {
        let (transaction, successor) = (self.0.begin().await?, ThreadId(uuid::Uuid::now_v7()));
        let mut old = find(&transaction, turn.thread).await?.context("a turn without a thread")?;
        let (choices, forgotten) = (old.state.choices.clone(), old.state.forgotten);
        let state = ThreadState {
            choices,
            forgotten,
            private: old.state.private,
            began_here: old.state.began_here,
            awaits_recap: true,
            first: Some(old.first()),
            is_autosent: old.state.is_autosent,
            has_guest: old.state.has_guest,
            is_subagent: old.state.is_subagent,
            in_widget: old.state.in_widget,
            kit: old.state.kit.clone(),
            ..ThreadState::default()
        };
        save(&transaction, &Thread { id: successor, session: None, answered: false, state, ..old.clone() }).await?;
        old.state.successor = Some(successor);
        save(&transaction, &old).await?;
        turn::Entity::update_many()
            .col_expr(turn::Column::Thread, Expr::value(successor.to_string()))
            .col_expr(turn::Column::State, Expr::value(TurnState::Queued.as_str()))
            .filter(turn::Column::Thread.eq(old.id.to_string()))
            .filter(turn::Column::State.is_in(states(|state| !state.is_over())))
            .exec(&transaction)
            .await?;
        undo.push(JournalItem::Retired { successor, cause });
        append(&transaction, turn, undo).await?;
        transaction.commit().await?;
        Ok(successor)
    }

    /// Removes a thread's text. Its calls and the states of its turns stay.
    pub async fn erase(&self, id: ThreadId) -> Result<()> {
        let transaction = self.0.begin().await?;
        let has_text = journal::Column::Subject.starts_with("entry ").or(journal::Column::Subject.starts_with("blob "));
        journal::Entity::delete_many()
            .filter(journal::Column::Thread.eq(id.to_string()))
            .filter(has_text)
            .exec(&transaction)
            .await?;
        let turns = turn::Entity::update_many().filter(turn::Column::Thread.eq(id.to_string()));
        let turns = turns.col_expr(turn::Column::Ending, Expr::value(None::<String>));
        turns.col_expr(turn::Column::Text, Expr::value("")).exec(&transaction).await?;
        transaction.commit().await?;
        self.change_thread(id, |thread| {
            thread.state.past = None;
            thread.state.jobs.clear();
            thread.state.unrecorded.clear();
        })
        .await?;
        Ok(migrations::drop_old_pages(&self.0).await?)
    }
}

async fn find(database: &impl ConnectionTrait, id: ThreadId) -> Result<Option<Thread>> {
    let Some(row) = thread::Entity::find_by_id(id.to_string()).one(database).await? else { return Ok(None) };
    let thread::Model { agent, folder, session, state_folder, answered, state, .. } = row;
    Ok(Some(Thread {
        id,
        agent: agent.parse()?,
        folder,
        session,
        state_folder,
        answered,
        state: serde_json::from_str(&state)?,
    }))
}

pub async fn latest(database: &impl ConnectionTrait, id: ThreadId) -> Result<Option<Thread>> {
    let mut found = find(database, id).await?;
    while let Some(successor) = found.as_ref().and_then(|thread| thread.state.successor) {
        found = find(database, successor).await?;
    }
    Ok(found)
}

pub async fn save(database: &impl ConnectionTrait, thread: &Thread) -> Result<()> {
    let row = thread::Model {
        id: thread.id.to_string(),
        agent: thread.agent.to_string(),
        folder: thread.folder.clone(),
        session: thread.session.clone(),
        state_folder: thread.state_folder.clone(),
        answered: thread.answered,
        state: serde_json::to_string(&thread.state)?,
    };
    let known = OnConflict::column(thread::Column::Id).update_columns(thread::Column::iter()).to_owned();
    thread::Entity::insert(row.into_active_model()).on_conflict(known).exec_without_returning(database).await?;
    Ok(())
}
