//! One chat, live.

mod context;
mod continuing;
mod dock;
mod entry;
mod handoff;
mod head;
mod jobs;
pub mod notice;
mod permission;
mod question;
mod raw;
mod remote;
mod scroll;
mod state;
mod timeline;
mod tool;
mod transcript;
mod widget;

pub use context::details as context_details;
pub use continuing::{fork, pass};
pub use head::own_items;
use leptos::{prelude::*, task::spawn_local};
use leptos_router::hooks::{use_navigate, use_params_map, use_query_map};
use model::{chat::ChatAction, ids::EntryId, live::ChatUpdate};
pub use question::question;
pub use remote::{send_prompt, withdraw_request};
pub use state::ChatState;
pub use timeline::TimelinePage;
pub use widget::WidgetPage;

use crate::{
    list::{actions::act_on_chats, use_list_query},
    live::Live,
    offline,
    remote::Problem,
    ui::{browser, load, title_of},
    urls,
};

#[component]
pub fn ChatPage() -> impl IntoView {
    let (parameters, query) = (use_params_map(), use_query_map());
    // Changing the list's filters drops `entry` from the URL, which is no reason to open the chat again.
    let key = Memo::new(move |shown: Option<&(String, Option<EntryId>)>| {
        let (chat, entry) = (parameters.read().get("id"), query.read().get("entry").and_then(|id| id.parse().ok()));
        match shown {
            Some(shown) if entry.is_none() && chat.as_ref().is_none_or(|chat| *chat == shown.0) => shown.clone(),
            _ => (chat.unwrap_or_default(), entry),
        }
    });
    let draw = move |first: RwSignal<ChatUpdate>| chat(first.get(), key.get().1);
    let reopen = expect_context::<Live>().reopen;
    (move || {
        reopen.track();
        untrack(|| load(move || key.get(), open, || {}, draw))
    })
    .into_any()
}

async fn open((chat, at): (String, Option<EntryId>)) -> Result<ChatUpdate, Problem> {
    let kept = (!cfg!(feature = "ssr") && at.is_none()).then(|| offline::chats::kept(&chat));
    offline::or_kept(remote::open_chat(chat, at), kept.flatten()).await
}

fn chat(first: ChatUpdate, target: Option<EntryId>) -> AnyView {
    let (live, after, state) = (expect_context::<Live>(), first.revision, ChatState::new(first, None));
    Effect::new(move || browser::set_title(&title_of(&state.head.read().chat)));
    let (navigate, query, has_panel) = (use_navigate(), use_list_query(), RwSignal::new(false));
    Effect::new(move || {
        if live.gone.get() == Some(state.id) {
            navigate(&urls().beside_list("/", &query.read_untracked()), crate::to_whole_path());
        }
    });
    mark_read_in_view(state);
    keep_for_offline(state);
    view! {
        <section class="chat" data-status=move || state.head.read().chat.status.as_str()>
            {head::head(state, has_panel)}
            {transcript::transcript(state, after, target, move |scroll| dock::dock(state, scroll))}
            {raw::dialog(state)}
        </section>
        {move || has_panel.get().then(|| untrack(|| crate::secondary(move |views| (views.panel)(state.head.into(), has_panel))))}
    }
    .into_any()
}

/// When the chat opens, when a turn ends, and when the tab comes back. A mark that was set by hand stays until then.
fn mark_read_in_view(state: ChatState) {
    let mark = move || {
        if !document().hidden() && state.head.read_untracked().chat.unread {
            spawn_local(async move { _ = act_on_chats(vec![state.id], ChatAction::Unread(false)).await });
        }
    };
    let updated = Memo::new(move |_| state.head.with(|head| (head.chat.updated_at, head.chat.status)));
    Effect::watch(move || updated.get(), move |_, _, _| mark(), true);
    browser::listen("visibilitychange", move |_| mark());
}

/// When the chat opens, when rows come or go, and when the tab is left.
fn keep_for_offline(state: ChatState) {
    let keep = move || {
        let Some((head, slots)) = state.head.try_get_untracked().zip(state.slots.try_get_untracked()) else { return };
        if state.later.read_untracked().is_none() {
            offline::chats::keep(head, slots.iter().rev().map(|slot| slot.row.get_untracked()));
        }
    };
    let shape =
        Memo::new(move |_| (state.slots.read().last().map(|slot| slot.place.id), state.head.read().chat.status));
    Effect::watch(move || shape.get(), move |_, _, _| keep(), true);
    browser::listen("visibilitychange", move |_| keep());
}
