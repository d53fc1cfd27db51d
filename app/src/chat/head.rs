//! The bar above a chat.

use icondata_lu::{LuArrowLeft, LuWorkflow};
use leptos::prelude::*;
use model::{chat::SubagentChat, text::folder_name};

use super::state::ChatState;
use crate::{
    list::use_list_query,
    locales::{fill, plural, t},
    ui::{avatar, format, icon, status_badge, title_of},
    urls,
};

pub fn head(state: ChatState) -> AnyView {
    let query = use_list_query();
    let chat = Memo::new(move |_| state.head.read().chat.clone());
    let about = move || {
        let chat = chat.get();
        let parts = [Some(chat.agent_name.as_str()), chat.folder.as_deref().map(folder_name), chat.model.as_deref()];
        let place = parts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let tokens = (chat.usage.total() > 0).then(|| fill(t().tokens, format::count(chat.usage.total())));
        view! {
            {avatar(chat.runtime)}
            <div class="chat-about">
                <h1>{title_of(&chat)}</h1>
                <p title=chat.folder.clone()>{place}</p>
            </div>
            {status_badge(&chat)}
            <p class="chat-spend">
                <span title=t().cost_hint>{chat.cost_usd.map(format::dollars)}</span>
                <span title=format::usage_detail(chat.usage)>{tokens}</span>
            </p>
        }
    };
    let subagents = Memo::new(move |_| state.head.read().subagents.clone());
    let link = move |child: SubagentChat| view! { <a href=move || urls().chat(child.id, &query.read(), None)>{child.title}</a> };
    let count = move || plural(t().subagent_count, subagents.read().len() as u64);
    view! {
        <header class="chat-head">
            <a class="button quiet square back" href=move || urls().beside_list("/", &query.read()) aria-label=t().back_to_chats>{icon(LuArrowLeft)}</a>
            {about}
            <details class="menu" hidden=move || subagents.read().is_empty()>
                <summary class="button quiet" title=count aria-label=count>{icon(LuWorkflow)}{move || subagents.read().len()}</summary>
                <div>{move || subagents.get().into_iter().map(link).collect_view()}</div>
            </details>
        </header>
    }
    .into_any()
}
