//! All that a guest can do. The token opens one chat, and no other operation of the hub takes it.

use std::{sync::Arc, time::Duration};

use model::{
    Millis,
    chat::{ChatKind, NewPrompt, Page, Status},
    error::AppError,
    ids::{AgentId, ChatId, ThreadId, TurnId},
    live::{ChatUpdate, Row},
    text::{checked_prompt, title_from},
    transcript::TitleSource,
    widget::{MAX_GUEST_CHARS, Widget},
};
use sea_orm::{ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter, QuerySelect, QueryTrait};
use uuid::Uuid;

use super::redaction::{rows_for_guest, update_for_guest};
use crate::{
    Hub, Result, Subscription, Viewer,
    accounts::{DAY, GUEST},
    chats::{all_open_turns, open_turns},
    db::{chat, node, turn},
    now,
    prompts::NewTurn,
};

const TOKEN_DAYS: i64 = 30;
/// Of one widget. It bounds how far its budget can be overshot, and how many processes its guests take.
const TURNS_AT_ONCE: u64 = 4;
/// A first message's request id opens its chat again, so one that two guests might both choose is not heeded.
const UNGUESSABLE_LENGTH: usize = 24;
const REPEAT_WITHIN: Millis = 3_600_000;
const MINUTE: Duration = Duration::from_secs(60);

struct Guest {
    viewer: Viewer,
    chat: chat::Model,
    widget: Widget,
}

impl Hub {
    /// Gives the new chat's token. A guest who did not get the answer sends the same again, and is given that chat.
    pub async fn start_as_guest(&self, agent: AgentId, prompt: NewPrompt) -> Result<String> {
        let (_, widget) = self.open_widget(agent).await?;
        let text = checked_message(&prompt.text)?;
        let (node, _) = self.agents.get(agent).ok_or(AppError::NotFound)?;
        let owner =
            node::Entity::find_by_id(node.to_string()).one(&self.db.pool).await?.ok_or(AppError::NotFound)?.owner;
        // The reason would name the owner's agents.
        let owner = self.as_user(owner).await.map_err(|_| AppError::Unavailable)?;
        self.require_embeddable(&owner, agent).await.map_err(|_| AppError::Unavailable)?;

        let _alone = self.guest_rates.admitting.lock().await;
        let request = prompt.request_id.filter(|request| request.len() >= UNGUESSABLE_LENGTH);
        let mut id = request.map_or(ChatId(Uuid::now_v7()), |it| ChatId::derive(&[&agent.to_string(), &it, &text]));
        if let Some(begun) = chat::Entity::find().filter(chat::Column::Id.eq(id.to_string())).one(&self.db.pool).await?
        {
            if self.has_only_just_begun(&begun).await? {
                self.guest_rates.count(id.0, widget.messages_per_minute.max(2), MINUTE)?;
                return self.issue(owner.user.no, GUEST, &begun.id, Some(TOKEN_DAYS * DAY)).await;
            }
            id = ChatId(Uuid::now_v7());
        }
        self.require_room(agent, &widget).await?;
        self.guest_rates.count(agent.0, widget.new_guests_per_hour, 60 * MINUTE).map_err(|_| AppError::Unavailable)?;
        self.guest_rates.count(id.0, widget.messages_per_minute, MINUTE)?;
        let token = self.issue(owner.user.no, GUEST, &id.to_string(), Some(TOKEN_DAYS * DAY)).await?;
        let chat = chat::Model {
            id: id.to_string(),
            owner: owner.user.no,
            kind: ChatKind::Guest.as_str().into(),
            guest_of: Some(agent.to_string()),
            title: title_from(&text),
            title_source: TitleSource::Prompt.as_str().into(),
            status: Status::Running.as_str().into(),
            created_at: now(),
            leg: -1,
            ..chat::Model::default()
        };
        let mut write = self.db.write().await?;
        let no = write.add_chat(chat).await?;
        write.begin_leg(no, ThreadId(Uuid::now_v7()), &node.to_string(), &agent.to_string()).await?;
        write.add_turn(no, NewTurn::from(&owner, TurnId(Uuid::now_v7()), text)).await?;
        write.commit().await?;
        self.links.deliver_outbox(node);
        Ok(token)
    }

    /// Whether a guest's chat holds nothing but the first message, and the answer to it.
    async fn has_only_just_begun(&self, chat: &chat::Model) -> Result<bool> {
        let turns = turn::Entity::find().filter(turn::Column::Chat.eq(chat.no)).filter(turn::Column::Card.is_null());
        let is_recent = chat.kind == ChatKind::Guest.as_str() && now() - chat.created_at < REPEAT_WITHIN;
        Ok(is_recent && turns.count(&self.db.pool).await? == 1)
    }

    pub async fn send_as_guest(&self, token: &str, prompt: NewPrompt) -> Result<()> {
        let (Guest { viewer, chat, widget }, text) = (self.guest(token).await?, checked_message(&prompt.text)?);
        let turn = prompt.request_id.map_or(TurnId(Uuid::now_v7()), |request| TurnId::derive(&[&chat.id, &request]));
        let _alone = self.guest_rates.admitting.lock().await;
        if self.turn_state(chat.no, turn).await.is_ok() {
            return Ok(());
        }
        if !open_turns(&self.db.pool, chat.no).await?.is_empty() {
            return Err(AppError::Busy.into());
        }
        self.require_room(chat.agent.parse()?, &widget).await?;
        self.guest_rates.count(chat.id.parse()?, widget.messages_per_minute, MINUTE)?;
        self.queue_turn(&viewer, &chat, crate::prompts::NewTurn::from(&viewer, turn, text), &[]).await
    }

    pub async fn stop_as_guest(&self, token: &str) -> Result<()> {
        self.stop_chat(self.guest(token).await?.chat).await
    }

    pub async fn open_as_guest(&self, token: &str) -> Result<ChatUpdate> {
        let Guest { viewer, chat, .. } = self.guest(token).await?;
        self.open_chat(&viewer, chat.id.parse()?, None).await.map(update_for_guest)
    }

    pub async fn earlier_as_guest(&self, token: &str, cursor: &str) -> Result<Page<Row>> {
        let Guest { viewer, chat, .. } = self.guest(token).await?;
        let page = self.earlier_rows(&viewer, chat.id.parse()?, cursor).await?;
        Ok(Page { items: rows_for_guest(page.items), ..page })
    }

    pub async fn subscribe_as_guest(self: &Arc<Self>, token: &str) -> Result<Subscription> {
        Ok(self.subscribe(self.guest(token).await?.viewer))
    }

    /// A guest has nowhere to sign in, so a token that has lapsed is a chat that is not there.
    async fn guest(&self, token: &str) -> Result<Guest> {
        let viewer = async { self.viewer(self.credential(GUEST, token).await?).await }.await;
        let viewer =
            viewer.map_err(|error| if error.0 == AppError::SignedOut { AppError::NotFound } else { error.0 })?;
        let chat = self.visible_chat(&viewer, viewer.guests_chat().ok_or(AppError::NotFound)?).await?;
        Ok(Guest { widget: self.open_widget(chat.agent.parse()?).await?.1, viewer, chat })
    }

    async fn require_room(&self, agent: AgentId, widget: &Widget) -> Result<()> {
        let is_online = self.agents.get(agent).is_some_and(|(node, _)| self.links.get(node).is_some());
        if !is_online || widget.daily_budget.is_reached_by(self.spent_by_guests(agent).await?) {
            return Err(AppError::Unavailable.into());
        }
        let busy = all_open_turns().select_only().column(turn::Column::Chat).into_query();
        let chats = chat::Entity::find().filter(chat::Column::No.in_subquery(busy));
        let chats = chats.filter(chat::Column::Kind.eq(ChatKind::Guest.as_str()));
        let running = chats.filter(chat::Column::GuestOf.eq(agent.to_string())).count(&self.db.pool).await?;
        if running < TURNS_AT_ONCE { Ok(()) } else { Err(AppError::SlowDown.into()) }
    }
}

fn checked_message(text: &str) -> Result<String> {
    match text.chars().nth(MAX_GUEST_CHARS) {
        Some(_) => Err(AppError::LongGuestPrompt.into()),
        None => Ok(checked_prompt(text, false)?),
    }
}
