//! The tab's one WebSocket. After a break it asks for all that followed the revision it has.

use std::time::Duration;

use futures::{
    SinkExt, StreamExt,
    channel::mpsc,
    future::{Either, poll_fn, select},
};
use gloo_net::websocket::{Message, State, futures::WebSocket};
use leptos::{prelude::*, task::spawn_local};
use model::{
    agent::IndexStatus,
    ids::ChatId,
    live::{ChatUpdate, Push, Watch},
};

use crate::{sounds::Sound, ui::browser, urls};

/// The hub says something every 25 seconds.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Live {
    /// Notified when the list of chats may have changed.
    pub list: Trigger,
    /// Notified when the open chat is to be opened anew, at the entry in its address.
    pub reopen: Trigger,
    /// Changes when something about the agents has.
    pub agents: RwSignal<u64>,
    /// Changes when one of the viewer's queues has.
    pub queues: RwSignal<u64>,
    pub status: RwSignal<Option<IndexStatus>>,
    pub lost: RwSignal<bool>,
    /// How many sockets the hub has answered on.
    pub connections: RwSignal<u32>,
    /// How many chats and queues wait for the viewer.
    pub needs_you: RwSignal<Option<u64>>,
    /// The watched chat, once it has been deleted.
    pub gone: RwSignal<Option<ChatId>>,
    watched: StoredValue<Option<(Watch, Callback<ChatUpdate>)>>,
    watch_changed: StoredValue<Option<mpsc::UnboundedSender<()>>>,
    guests_token: StoredValue<Option<String>>,
}

impl Live {
    pub fn provide(guests_token: Option<String>) -> Self {
        let live = Self {
            list: Trigger::new(),
            reopen: Trigger::new(),
            agents: RwSignal::new(0),
            queues: RwSignal::new(0),
            status: RwSignal::new(None),
            lost: RwSignal::new(false),
            connections: RwSignal::new(0),
            needs_you: RwSignal::new(None),
            gone: RwSignal::new(None),
            watched: StoredValue::new(None),
            watch_changed: StoredValue::new(None),
            guests_token: StoredValue::new(guests_token),
        };
        provide_context(live);
        Effect::new(move || spawn_local(live.stay_connected()));
        browser::listen("visibilitychange", move |_| live.tell_hub());
        live
    }

    pub fn watch(self, watch: Watch, apply: Callback<ChatUpdate>) {
        self.watched.set_value(Some((watch, apply)));
        self.tell_hub();
    }

    /// The next chat's page may have taken over already.
    pub fn unwatch(self, chat: ChatId) {
        self.watched.try_update_value(|watched| watched.take_if(|(watch, _)| watch.chat == chat));
        self.tell_hub();
    }

    fn tell_hub(self) {
        self.watch_changed.try_with_value(|sender| sender.as_ref().map(|sender| sender.unbounded_send(())));
    }

    async fn stay_connected(self) {
        let mut pause = 250;
        while !self.lost.is_disposed() {
            pause = if self.listen().await { 250 } else { (pause * 2).min(4000) };
            self.lost.try_set(true);
            // If the socket was closed because the sign-in ended, loading the list finds that out.
            self.agents.try_update(|version| *version = version.wrapping_sub(1));
            self.list.notify();
            browser::pause(Duration::from_millis(pause)).await;
        }
    }

    /// Until the socket closes. Returns whether the hub said anything.
    async fn listen(self) -> bool {
        let origin = window().location().origin().unwrap_or_default().replacen("http", "ws", 1);
        let Some(token) = self.guests_token.try_get_value() else { return false };
        let path = urls().path(if token.is_some() { "/guest-socket" } else { "/socket" });
        let Ok(mut socket) = WebSocket::open(&(origin + &path)) else { return false };
        if let Some(token) = token {
            send_if_open(&mut socket, token).await;
        }
        let (sender, mut watch_changes) = mpsc::unbounded();
        self.watch_changed.try_set_value(Some(sender));
        self.tell_hub();
        // Only a change of chat, or of the tab's visibility, is told. A tick just wakes this loop.
        let (ticker, mut ticks) = mpsc::unbounded();
        let timer = set_interval_with_handle(move || _ = ticker.unbounded_send(()), TICK);
        let (mut heard, mut heard_at) = (false, browser::now());
        while browser::now() - heard_at < SILENCE_LIMIT.as_millis() as i64 {
            match select(socket.next(), select(watch_changes.next(), ticks.next())).await {
                Either::Left((Some(Ok(message)), _)) => {
                    if !heard {
                        self.connections.try_update(|count| *count += 1);
                    }
                    (heard, heard_at) = (true, browser::now());
                    if let Message::Text(text) = message
                        && let Ok(push) = serde_json::from_slice(text.as_bytes())
                    {
                        self.take(push);
                    }
                }
                Either::Right((Either::Left((Some(()), _)), _)) => {
                    let in_view = !document().hidden();
                    let watch = self.watched.try_get_value().flatten().map(|(watch, _)| Watch { in_view, ..watch });
                    send_if_open(&mut socket, serde_json::to_string(&watch).unwrap_or_default()).await;
                }
                Either::Right((Either::Right(_), _)) => {}
                _ => break,
            }
        }
        let _ = timer.map(|timer| timer.clear());
        heard
    }

    fn take(self, push: Push) {
        self.lost.try_maybe_update(|lost| (std::mem::take(lost), ()));
        match push {
            Push::Alert { id, kind } => Sound::of(kind).play(&id),
            Push::List { agents, queues, status, needs_you } => {
                self.needs_you.try_set(Some(needs_you));
                self.queues.try_maybe_update(|known| (std::mem::replace(known, queues) != queues, ()));
                self.agents.try_maybe_update(|known| (std::mem::replace(known, agents) != agents, ()));
                self.status.try_set(Some(status));
                self.list.notify();
            }
            Push::Gone(chat) => _ = self.gone.try_set(Some(chat)),
            Push::Chat(update) => {
                let apply = self.watched.try_update_value(|watched| {
                    let (watch, apply) = watched.as_mut().filter(|(watch, _)| watch.chat == update.head.chat.id)?;
                    watch.after = update.revision;
                    Some(*apply)
                });
                if let Some(apply) = apply.flatten() {
                    apply.try_run(*update);
                }
            }
        }
    }
}

/// Waits until the socket has connected or failed to. Sending on a closed one is an error in the browser's console.
async fn send_if_open(socket: &mut WebSocket, text: String) {
    let _ = poll_fn(|context| socket.poll_ready_unpin(context)).await;
    if matches!(socket.state(), State::Open) {
        let _ = socket.send(Message::Text(text)).await;
    }
}
