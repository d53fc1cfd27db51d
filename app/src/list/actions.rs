//! The menu of one chat or of several, and the bar of a selection.

use icondata_core::Icon;
use icondata_lu as icons;
use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    agent::AgentName,
    chat::{Chat, ChatAction, ChatPatch},
    ids::ChatId,
    label::{Label, joined},
    sharing::Access,
};

#[cfg(feature = "ssr")]
use crate::remote::respond;
use crate::{
    labels,
    locales::{fill, plural, t},
    remote::Problem,
    ui::{Errand, Modal, browser, button, fetched, icon, icon_button, labelled, title_of},
};

#[server(prefix = "/ui", endpoint = "act_on_chats", input = Json)]
pub async fn act_on_chats(ids: Vec<ChatId>, action: ChatAction) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.act_on_chats(&viewer, &ids, action).await }).await
}

#[server(prefix = "/ui", endpoint = "change_chat", input = Json)]
pub async fn change_chat(chat: ChatId, patch: ChatPatch) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.change_chat(&viewer, chat, patch).await.map(drop) }).await
}

pub fn item(glyph: Icon, label: &'static str, on_click: impl Fn() + 'static) -> AnyView {
    fn draw(glyph: Icon, label: &'static str, on_click: Box<dyn Fn()>) -> AnyView {
        view! { <button class="item" on:click=move |_| on_click()>{icon(glyph)}{label}</button> }.into_any()
    }
    draw(glyph, label, Box::new(on_click))
}

fn may_rename(chat: &Chat) -> bool {
    chat.own || (may_organise(chat) && !chat.partial)
}

/// Whether the viewer may pin and archive the chat.
pub fn may_organise(chat: &Chat) -> bool {
    chat.own || chat.access >= Access::Prompt
}

/// Only what the viewer may do to all of the chats. `more` are the items that only this place offers.
pub fn items(modal: Modal, chats: Vec<Chat>, more: AnyView) -> AnyView {
    let (errand, ids) = (Errand::default(), StoredValue::new(chats.iter().map(|chat| chat.id).collect::<Vec<_>>()));
    let act = move |action| modal.close_after(errand, act_on_chats(ids.get_value(), action));
    let switch = |is_set: fn(&Chat) -> bool, action: fn(bool) -> ChatAction, faces: [(Icon, &'static str); 2]| {
        let all_are = chats.iter().all(is_set);
        let (glyph, label) = faces[usize::from(all_are)];
        item(glyph, label, move || act(action(!all_are)))
    };
    let only = chats.first().filter(|_| chats.len() == 1).cloned();
    let question = only.as_ref().map_or_else(
        || plural(t().delete_chats_question, chats.len() as u64),
        |chat| fill(t().delete_question, title_of(chat)),
    );
    let worktree = if chats.iter().any(|chat| chat.worktree.is_some()) { t().delete_worktree_hint } else { "" };
    let delete = move || {
        let ids = ids.get_value();
        modal.confirm(t().delete, format!("{question} {} {worktree}", t().delete_hint), t().delete, move || {
            act_on_chats(ids.clone(), ChatAction::Delete)
        });
    };
    let are_own = chats.iter().all(|chat| chat.own);
    let organises = chats.iter().all(may_organise);
    let pin = [(icons::LuPin, t().pin), (icons::LuPinOff, t().unpin)];
    let unread = [(icons::LuMail, t().mark_unread), (icons::LuMailOpen, t().mark_read)];
    let archive = [(icons::LuArchive, t().archive), (icons::LuArchiveRestore, t().unarchive)];
    let items = [
        organises.then(|| switch(|chat| chat.pinned, ChatAction::Pinned, pin)),
        are_own.then(|| switch(|chat| chat.unread, ChatAction::Unread, unread)),
        only.filter(may_rename).map(|chat| item(icons::LuPencil, t().rename, move || rename(modal, &chat))),
        organises.then(|| switch(|chat| chat.archived, ChatAction::Archived, archive)),
        Some(more),
        are_own.then(|| item(icons::LuTrash2, t().delete, delete)),
    ];
    let has_labels = chats.iter().all(|chat| chat.access >= Access::Prompt && !chat.private);
    let agent = chats.first().filter(|chat| chat.access == Access::Own).map(|chat| chat.agent_id);
    let toggles = move |agents: Vec<AgentName>| {
        let sets = agents
            .into_iter()
            .filter(|agent| chats.iter().any(|chat| chat.agent_id == agent.id))
            .flat_map(|agent| agent.labels);
        let toggle = |label: Label| {
            let name = label.look.name.clone();
            let all_have = chats.iter().all(|chat| chat.labels.iter().any(|it| it.look.is_named(&name)));
            let action =
                if all_have { ChatAction::RemoveLabel(name) } else { ChatAction::AddLabel(label.id.to_string()) };
            view! { <button aria-pressed=all_have.to_string() on:click=move |_| act(action.clone())>{labels::chip(&label)}</button> }
        };
        let known = joined(sets.chain(chats.iter().flat_map(|chat| chat.labels.clone())));
        view! { <div class="toggles">{known.into_iter().map(toggle).collect_view()}</div> }.into_any()
    };
    view! {
        {items}
        {has_labels.then(|| view! {
            <hr />
            {fetched(labels::agent_names, toggles)}
            {agent.map(|agent| item(icons::LuTags, t().edit_labels, move || labels::edit(modal, agent)))}
        })}
        {(!organises).then(|| view! { <p class="note">{icon(icons::LuEye)}<span>{t().read_only_chat}</span></p> })}
        {errand.problem()}
    }
    .into_any()
}

fn rename(modal: Modal, chat: &Chat) {
    let id = chat.id;
    rename_dialog(modal, chat.title.clone(), move |title| {
        change_chat(id, ChatPatch { title: Some(title), ..ChatPatch::default() })
    });
}

pub fn rename_dialog<Work>(modal: Modal, name: String, rename: impl Fn(String) -> Work + Copy + Send + Sync + 'static)
where
    Work: Future<Output = Result<(), Problem>> + 'static,
{
    modal.show(t().rename, move || {
        let errand = Errand::default();
        let save = move |event: web_sys::SubmitEvent| {
            modal.close_after(errand, rename(browser::value_of(&browser::submitted(&event), "title")));
        };
        let select = |event: web_sys::FocusEvent| event_target::<web_sys::HtmlInputElement>(&event).select();
        let input = view! { <input name="title" value=name.clone() required autofocus autocomplete="off" on:focus=select /> };
        let go = view! { <button class="button primary" disabled=errand.busy>{t().save}</button> };
        view! { <form class="stack" on:submit=save>{labelled(t().name, input.into_any())}{modal.footer(errand, go.into_any())}</form> }.into_any()
    });
}

/// `shown` are the chats of the list's page. A selected chat that leaves the page is no longer acted on.
pub fn selection_bar(shown: Memo<Vec<Chat>>, selected: RwSignal<Vec<ChatId>>) -> AnyView {
    let (modal, errand) = (Modal::get(), Errand::default());
    Effect::new(move || {
        let shown = shown.read();
        selected.maybe_update(|ids| ids.extract_if(.., |id| shown.iter().all(|chat| chat.id != *id)).count() > 0);
    });
    let chats = move || shown.get().into_iter().filter(|chat| selected.read().contains(&chat.id)).collect::<Vec<_>>();
    let bar = move || {
        let all_archived = chats().iter().all(|chat| chat.archived);
        let (glyph, label) =
            if all_archived { (icons::LuArchiveRestore, t().unarchive) } else { (icons::LuArchive, t().archive) };
        let open_menu = move |event| {
            let chats = untrack(chats);
            modal.menu(&event, t().actions, move || {
                let chats = chats.clone();
                crate::secondary(move |views| (views.menu)(modal, chats.clone(), ().into_any()))
            });
        };
        view! {
            <div class="selection" role="toolbar" aria-label=t().actions>
                {icon_button(icons::LuX, t().clear_selection, move |_| selected.set(Vec::new()))}
                <b>{move || fill(t().selected, selected.read().len())}</b>
                {button("button quiet", t().select_all, errand, move || selected.set(shown.read().iter().map(|chat| chat.id).collect()))}
                {icon_button(glyph, label, move |_| errand.run(act_on_chats(selected.get(), ChatAction::Archived(!all_archived))))}
                {icon_button(icons::LuEllipsis, t().actions, open_menu)}
            </div>
            {errand.problem()}
        }
    };
    let is_selecting = Memo::new(move |_| !selected.read().is_empty());
    (move || is_selecting.get().then(|| untrack(bar))).into_any()
}
