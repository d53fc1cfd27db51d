//! The list's two-line rows.

use icondata_lu::{LuArchive, LuEllipsis, LuLock, LuPin, LuSquareCheck};
use leptos::prelude::*;
use model::{
    chat::{ChatKind, SearchHit},
    ids::ChatId,
    text::folder_name,
    urls::ListQuery,
};

use super::actions;
use crate::{
    labels,
    locales::t,
    ui::{Modal, age, avatar, format, icon, icon_button, status_badge, title_of},
    urls,
};

/// A row is kept by its chat's id, so focus and the pointer stay with a chat while the list reorders.
pub fn rows(
    hits: Signal<Vec<SearchHit>>,
    selected: RwSignal<Vec<ChatId>>,
    query: Memo<ListQuery>,
    path: Memo<String>,
) -> AnyView {
    let (modal, hits) = (Modal::get(), Memo::new(move |_| hits.get()));
    let draw = move |first: SearchHit| {
        let id = first.chat_id;
        let hit = Memo::new(move |_| hits.read().iter().find(|hit| hit.chat_id == id).unwrap_or(&first).clone());
        let is_selected = move || selected.read().contains(&id);
        let toggle = move || {
            selected.update(|ids| if ids.contains(&id) { ids.retain(|other| *other != id) } else { ids.push(id) })
        };
        let open_menu = move |event: web_sys::MouseEvent| {
            let chat = hit.get_untracked().chat;
            let select = move || {
                toggle();
                modal.close();
            };
            modal.menu(&event, t().actions, move || {
                let chat = chat.clone();
                crate::secondary(move |views| {
                    (views.menu)(modal, vec![chat.clone()], actions::item(LuSquareCheck, t().select, select))
                })
            });
        };
        view! {
            <li on:contextmenu=open_menu>
                <a
                    class="row"
                    class:unread=move || hit.read().chat.unread
                    href=move || urls().chat(id, &query.read(), hit.read().entry_id)
                    data-status=move || hit.read().chat.status.as_str()
                    aria-current=move || path.read().ends_with(&id.to_string()).then_some("page")
                >
                    {move || row(hit.get())}
                </a>
                <input type="checkbox" aria-label=t().select prop:checked=is_selected on:change=move |_| toggle() />
                {icon_button(LuEllipsis, t().actions, open_menu)}
            </li>
        }
        .into_any()
    };
    view! {
        <ul class:selecting=move || !selected.read().is_empty()>
            <For each=move || hits.get() key=|hit| hit.chat_id children=draw />
        </ul>
    }
    .into_any()
}

pub fn row(hit: SearchHit) -> AnyView {
    let chat = &hit.chat;
    let kind = match chat.kind {
        ChatKind::Subagent => Some(t().subagent),
        ChatKind::Guest => Some(t().guest),
        ChatKind::Main | ChatKind::Private => None,
    };
    let place = [
        kind,
        (!chat.own).then_some(chat.owner.as_str()),
        Some(chat.agent_name.as_str()),
        chat.folder.as_deref().map(folder_name),
    ];
    view! {
        {avatar(chat.runtime)}
        <span class="row-title">
            {chat.pinned.then(|| view! { <span role="img" aria-label=t().pinned>{icon(LuPin)}</span> })}
            {chat.unread.then(|| view! { <span class="dot" role="img" aria-label=t().unread></span> })}
            {chat.private.then(|| view! { <span role="img" aria-label=t().private_chat>{icon(LuLock)}</span> })}
            {chat.archived.then(|| view! { <span role="img" aria-label=t().archived title=t().archived>{icon(LuArchive)}</span> })}
            {title_of(chat)}
        </span>
        {age(chat.updated_at)}
        <span class="row-place">{labels::chips(&chat.labels)}<span>{place.into_iter().flatten().collect::<Vec<_>>().join(" · ")}</span></span>
        <span class="row-state">{status_badge(chat)}{chat.cost_usd.map(format::dollars)}</span>
        {hit.entry_id.map(|_| view! { <span class="row-snippet">{marked(&hit.snippet, &hit.marks)}</span> })}
    }
    .into_any()
}

pub fn marked(text: &str, marks: &[[u32; 2]]) -> Vec<AnyView> {
    let part = |from: u32, to: u32| text.get(from as usize..to as usize).unwrap_or_default().to_owned();
    let (mut parts, mut done) = (Vec::new(), 0);
    for [start, end] in marks {
        parts.push(view! { <span>{part(done, *start)}</span><mark>{part(*start, *end)}</mark> }.into_any());
        done = *end;
    }
    parts.push(view! { <span>{part(done, text.len() as u32)}</span> }.into_any());
    parts
}
