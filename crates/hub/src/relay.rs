//! A bot's conversations. They are chats of the node's owner, and go through the hub like any other, handoffs included.

use std::collections::{HashMap, HashSet};

use model::{
    bot::{Act, Asked, News, Relay, Told},
    chat::{NewChat, NewPrompt, TurnState},
    entry::{Answer, Body, Notice, Tool},
    error::AppError,
    ids::{AgentId, ChatId, EntryId, TurnId},
    link::Attachment,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};

use crate::{
    Hub, Result, Viewer,
    access::Sight,
    chats::open_turns,
    db::{chat, node, outbox, turn},
    entries::Backwards,
    handoff::threads_of,
};

/// How far back the start of a turn is looked for.
const MAX_ENTRIES: usize = 10_000;

impl Hub {
    pub(crate) async fn relay(&self, node: &node::Model, Relay { conversation, act }: Relay) -> Result<News> {
        let (owner, key) = (self.as_user(node.owner).await?, format!("bot {} {conversation}", node.id));
        let id = ChatId::derive(&[&node.owner.to_string(), &key]);
        match act {
            Act::Say { agent, id: message, text, files } => {
                self.agents.get(agent).filter(|(holder, _)| holder.to_string() == node.id).ok_or(AppError::NotFound)?;
                let is_first = message == conversation;
                let prompt =
                    NewPrompt { text, request_id: Some(if is_first { key } else { message }), ..Default::default() };
                self.say(&owner, (agent, id), prompt, files, is_first).await
            }
            Act::Stop => self.stop(&owner, id).await.map(|()| News::default()),
            Act::Answer { request, allow } => {
                let waiting = self.waiting_in(&owner, self.visible_chat(&owner, id).await?).await?;
                let (chat, _) = waiting.iter().find(|(_, it)| it.id == request).ok_or(AppError::AlreadyAnswered)?;
                self.answer(&owner, *chat, request, if allow { Answer::Once } else { Answer::Deny }).await?;
                Ok(News::default())
            }
            Act::Look { after } => self.news(&owner, self.visible_chat(&owner, id).await?, after).await,
        }
    }

    async fn say(
        &self,
        owner: &Viewer,
        (agent_id, id): (AgentId, ChatId),
        mut prompt: NewPrompt,
        files: Vec<Attachment>,
        is_first: bool,
    ) -> Result<News> {
        for Attachment { name, bytes } in files {
            prompt.attachments.push(self.upload(owner, &name, bytes).await?.id);
        }
        if is_first {
            let NewPrompt { text, attachments, request_id, .. } = prompt;
            // The skill that was last chosen on the page was for some other work.
            let ((folder, model, effort, mode, worktree, private), skill) = (Default::default(), Some(String::new()));
            let new = NewChat {
                agent_id,
                text,
                folder,
                model,
                effort,
                skill,
                mode,
                worktree,
                attachments,
                request_id,
                private,
            };
            return self.start_chat(owner, new).await.map(|_| News::default());
        }
        let chat = self.visible_chat(owner, id).await?;
        let turns = turn::Entity::find().filter(turn::Column::Chat.eq(chat.no)).order_by_desc(turn::Column::No);
        if self.takes_as_answer(owner, chat, &prompt).await? {
            return Ok(News { after: turns.one(&self.db.pool).await?.map_or(0, |last| last.no), ..News::default() });
        }
        let sent = turns.filter(turn::Column::Id.eq(self.send_prompt(owner, id, prompt).await?.to_string()));
        Ok(News { after: sent.one(&self.db.pool).await?.ok_or(AppError::NotFound)?.no - 1, ..News::default() })
    }

    /// A question that the message does not fit is skipped, or the message would wait behind it for good. Of several
    /// questions it may well answer only the first, so there the message is refused and they stay open.
    async fn takes_as_answer(&self, owner: &Viewer, chat: chat::Model, message: &NewPrompt) -> Result<bool> {
        let request = message.request_id.as_deref().unwrap_or_default();
        let mark = format!("said {} {request}", chat.id);
        if outbox::Entity::find().filter(outbox::Column::Id.eq(&mark)).one(&self.db.pool).await?.is_some() {
            return Ok(true);
        }
        // It comes again after a crash, and may be what set the question off.
        if self.turn_state(chat.no, TurnId::derive(&[&chat.id, request])).await.is_ok() {
            return Ok(false);
        }
        for (asker, asked) in self.waiting_in(owner, chat).await? {
            let Body::Question(question) = self.entry(owner, asker, asked.id).await?.entry.body else { continue };
            if let Some(values) = question.values_from(&message.text).filter(|_| message.attachments.is_empty())
                && self.reply(owner, asker, asked.id, values).await.is_ok()
            {
                let write = self.db.write().await?;
                write.insert::<outbox::Entity>([outbox::Model { id: mark, ..Default::default() }]).await?;
                return write.commit().await.map(|()| true);
            }
            if question.has_several() && message.attachments.is_empty() {
                return Err(AppError::BadAnswer(question.message).into());
            }
            let _ = self.answer(owner, asker, asked.id, Answer::Deny).await;
        }
        Ok(false)
    }

    /// Only turns that are over are told, since their entries no longer change.
    async fn news(&self, owner: &Viewer, chat: chat::Model, after: i64) -> Result<News> {
        let sight = self.sight(owner, &chat).await?;
        let turns = turn::Entity::find().filter(turn::Column::Chat.eq(chat.no)).filter(turn::Column::No.gt(after));
        let turns = turns.order_by_asc(turn::Column::No).all(&self.db.pool).await?;
        let is_over = |turn: &&turn::Model| turn.state.parse().is_ok_and(TurnState::is_over);
        let over: Vec<_> = turns.iter().take_while(is_over).collect();
        let begun = over.iter().filter(|turn| turn.state != TurnState::Withdrawn.as_str());
        let begun: Vec<TurnId> = begun.map(|turn| Ok(turn.id.parse()?)).collect::<Result<_>>()?;
        Ok(News {
            after: over.last().map_or(after, |turn| turn.no),
            is_busy: over.len() < turns.len(),
            told: self.told_in(&chat, &sight, &begun).await?,
            asked: self.waiting_in(owner, chat).await?.into_iter().map(|(_, asked)| asked).collect(),
        })
    }

    pub(crate) async fn told_in(&self, chat: &chat::Model, sight: &Sight, turns: &[TurnId]) -> Result<Vec<Told>> {
        let (mut speakers, mut openers) = (HashMap::new(), HashSet::new());
        for thread in if turns.is_empty() { Vec::new() } else { threads_of(&self.db.pool, chat.no).await? } {
            let (id, agent) = (thread.id.parse()?, self.agents.get(thread.agent.parse()?));
            speakers.insert(thread.no, agent.filter(|_| chat.control.is_some()).map(|(_, agent)| agent.name));
            openers.extend(turns.iter().map(|turn| EntryId::in_turn(id, *turn, "prompt")));
        }
        let mut entries = Backwards::new(&self.db.pool, chat.no, None).within(sight);
        let mut left = turns.len();
        let (mut all, mut of_turn) = (Vec::new(), Vec::new());
        for _ in 0..MAX_ENTRIES {
            let Some((row, entry)) = (if left > 0 { entries.next().await? } else { None }) else { break };
            let opens = entry.is_users_prompt() || matches!(entry.body, Body::Card(_));
            match entry.body {
                Body::Reply(mut reply) => {
                    self.restore(chat.no, &mut reply.text).await?;
                    of_turn.push(Told::Reply {
                        speaker: speakers.get(&row.thread).cloned().flatten(),
                        text: reply.text.shown,
                    });
                }
                Body::Card(card) => of_turn.push(Told::PassedTo(card.to)),
                Body::Notice(Notice::Stopped) => of_turn.push(Told::Stopped),
                error @ Body::Error(_) => of_turn.push(Told::Failure(error.plain())),
                _ => {}
            }
            if openers.contains(&entry.id) {
                all.append(&mut of_turn);
                left -= 1;
            } else if opens {
                of_turn.clear();
            }
        }
        all.reverse();
        Ok(all)
    }

    /// The open requests of a chat and of its Calls.
    async fn waiting_in(&self, owner: &Viewer, chat: chat::Model) -> Result<Vec<(ChatId, Asked)>> {
        let (mut chats, mut waiting) = (vec![chat], Vec::new());
        while let Some(chat) = chats.pop().filter(|chat| chat.status == model::chat::Status::Waiting.as_str()) {
            for call in self.subagents(owner, chat.no).await? {
                if call.call_status == Some(model::chat::Status::Waiting) {
                    chats.push(self.visible_chat(owner, call.id).await?);
                }
            }
            let asks =
                open_turns(&self.db.pool, chat.no).await?.iter().any(|(_, it)| *it == TurnState::WaitingForPerson);
            let mut entries = Backwards::new(&self.db.pool, chat.no, None).within(&self.sight(owner, &chat).await?);
            while asks && let Some((_, entry)) = entries.next().await? {
                let (is_question, text) = match &entry.body {
                    Body::Permission(permission) if permission.decision.is_none() => {
                        (false, described(&permission.tool))
                    }
                    Body::Question(question) if question.outcome.is_none() => (true, question.spelled_out()),
                    Body::Prompt(_) | Body::Card(_) => break,
                    _ => continue,
                };
                let has_several = matches!(&entry.body, Body::Question(question) if question.has_several());
                waiting.insert(0, (chat.id.parse()?, Asked { id: entry.id, is_question, has_several, text }));
            }
        }
        Ok(waiting)
    }
}

/// A person must see all that they allow.
fn described(tool: &Tool) -> String {
    let diffs = tool.diffs.iter().map(|diff| format!("{}\n{}", diff.path, diff.patch.shown));
    let parts = [format!("{} {}", tool.name, tool.subject), tool.input.shown.clone()].into_iter().chain(diffs);
    parts.filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join("\n\n")
}
