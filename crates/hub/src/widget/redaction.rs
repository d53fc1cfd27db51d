//! What a guest is shown of a chat: messages, replies and bare cards. All else is taken out here, before it is sent.

use model::{
    chat::{Chat, StoredEntry},
    entry::{Body, Entry, Failure, FailureKind, Message, Notice},
    handoff::Card,
    live::{ChatHead, ChatUpdate, Row},
    sharing::Access,
};

pub fn update_for_guest(update: ChatUpdate) -> ChatUpdate {
    ChatUpdate { head: head(update.head), rows: rows_for_guest(update.rows), ..update }
}

pub fn rows_for_guest(rows: Vec<Row>) -> Vec<Row> {
    rows.into_iter().filter_map(row).collect()
}

fn row(Row { stored: StoredEntry { order, revision, entry, .. }, html, .. }: Row) -> Option<Row> {
    let body = match entry.body {
        Body::Prompt(message) => Body::Prompt(Message::from(message.text.shown)),
        Body::Reply(message) => Body::Reply(Message::from(message.text.shown)),
        Body::Card(card) => {
            Body::Card(Box::new(Card { back: card.back, from: card.from, to: card.to, ..Card::default() }))
        }
        Body::Error(_) => Body::Error(Failure { kind: FailureKind::Model, detail: String::new() }),
        Body::Notice(Notice::Stopped) => Body::Notice(Notice::Stopped),
        _ => return None,
    };
    let entry = Entry::new(entry.id, entry.role, entry.time, body);
    Some(Row { stored: StoredEntry { order, revision, entry, cost_usd: None }, html, changed_lines: (0, 0) })
}

/// Every field is named, so that a new one cannot pass unnoticed.
fn head(ChatHead { chat, queued, authors, .. }: ChatHead) -> ChatHead {
    let chat = Chat {
        id: chat.id,
        agent_id: chat.agent_id,
        agent_name: chat.agent_name,
        runtime: chat.runtime,
        kind: chat.kind,
        status: chat.status,
        online: chat.online,
        title: String::new(),
        provider_session_id: None,
        in_terminal: false,
        private: false,
        archived: false,
        pinned: false,
        unread: false,
        labels: Vec::new(),
        skill: None,
        model: None,
        choices: Default::default(),
        folder: None,
        worktree: None,
        forked_from: None,
        usage: Default::default(),
        cost_usd: None,
        skipped_records: 0,
        updated_at: 0,
        owner: String::new(),
        own: false,
        access: Access::Read,
        shared: false,
        readers: None,
        partial: false,
    };
    let (subagents, parent, forks, context, viewer) = Default::default();
    ChatHead { chat, queued, authors, subagents, parent, forks, context, viewer, open_turn: None, holder: None }
}
