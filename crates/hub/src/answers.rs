//! Answering an agent. Of two answers to one request, the first to get here wins.

use model::{
    entry::{Answer, Body},
    error::AppError,
    ids::{ChatId, EntryId, ThreadId},
    link::Command,
    question::{Reply, Values},
};

use crate::{
    Hub, Result, Viewer,
    db::{chat, effect::EffectWait},
    handoff::thread_numbered,
};

impl Hub {
    /// A question is skipped by denying it.
    pub async fn answer(&self, viewer: &Viewer, id: ChatId, request: EntryId, answer: Answer) -> Result<()> {
        let chat = self.workable_chat(viewer, id).await?;
        let asker = crate::chats::thread_of(&self.db.pool, chat.no).await?.agent.parse()?;
        // A rule is the agent's, and holds in everyone's chats.
        let answer = if answer == Answer::Always && self.is_guest(viewer, asker) { Answer::Once } else { answer };
        match (self.open_request(chat.no, request).await?, answer) {
            (Body::Question(_), Answer::Deny) => {
                self.settle(&chat, request, |thread| Command::Reply {
                    thread,
                    question: request,
                    reply: Reply::Skipped,
                })
                .await
            }
            (Body::Question(_), _) => Err(AppError::Invalid("a question is answered with `values`".into()).into()),
            _ => self.settle(&chat, request, |thread| Command::Answer { thread, request, answer }).await,
        }
    }

    pub async fn reply(&self, viewer: &Viewer, id: ChatId, question: EntryId, values: Values) -> Result<()> {
        let chat = self.workable_chat(viewer, id).await?;
        let Body::Question(asked) = self.open_request(chat.no, question).await? else {
            return Err(AppError::Invalid("a permission request is answered with `answer`".into()).into());
        };
        let reply = Reply::Answered(asked.checked(values)?);
        self.settle(&chat, question, |thread| Command::Reply { thread, question, reply }).await
    }

    async fn settle(
        &self,
        chat: &chat::Model,
        request: EntryId,
        command: impl FnOnce(ThreadId) -> Command,
    ) -> Result<()> {
        let asker = thread_numbered(&self.db.pool, self.entry_row(chat.no, request).await?.thread).await?;
        let id = format!("answer {} {request}", chat.id);
        if !self.command_at_once(&asker.node, id, command(asker.id.parse()?)).await? {
            return Err(AppError::AlreadyAnswered.into());
        }
        // Otherwise a script would still see the chat waiting for the answer that it just gave.
        let mut wait = EffectWait::begin(self.db.changes());
        while self.open_request(chat.no, request).await.is_ok() && wait.next_change().await {}
        Ok(())
    }

    async fn open_request(&self, chat: i64, request: EntryId) -> Result<Body> {
        let body = self.entry_row(chat, request).await?.entry()?.body;
        match &body {
            Body::Permission(permission) if permission.decision.is_none() => Ok(body),
            Body::Question(question) if question.outcome.is_none() => Ok(body),
            Body::Permission(_) | Body::Question(_) => Err(AppError::AlreadyAnswered.into()),
            _ => Err(AppError::NotFound.into()),
        }
    }
}
