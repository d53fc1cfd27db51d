//! The bar above a chat.

use icondata_lu as icons;
use leptos::prelude::*;
use model::{
    agent::Runtime,
    chat::{Chat, ChatAction, ChatKind, ChatLink, ChatPatch, SubagentChat},
    live::ChatHead,
    sharing::{Access, Reader, ReaderReason},
    text::folder_name,
};

use super::{continuing, state::ChatState};
use crate::{
    labels,
    list::{actions, use_list_query},
    locales::{fill, plural, t},
    ui::{Errand, Modal, avatar, format, icon, icon_button, status_badge, title_of},
    urls,
};

/// With more readers than this, their names are folded away.
const MAX_NAMED_READERS: usize = 4;

pub fn head(state: ChatState, has_panel: RwSignal<bool>) -> AnyView {
    let (modal, errand, query) = (Modal::get(), Errand::default(), use_list_query());
    let chat = Memo::new(move |_| state.head.read().chat.clone());
    let about = move || {
        let chat = chat.get();
        let parts = [
            (!chat.own).then_some(chat.owner.as_str()),
            Some(chat.agent_name.as_str()),
            chat.folder.as_deref().map(folder_name),
            chat.model.as_deref(),
        ];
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
    let has_subagents = Memo::new(move |_| !state.head.read().authors.is_empty());
    let is_archived = Memo::new(move |_| chat.read().archived);
    let archive = move || {
        let (glyph, label) =
            if is_archived.get() { (icons::LuArchiveRestore, t().unarchive) } else { (icons::LuArchive, t().archive) };
        icon_button(glyph, label, move |_| {
            errand.run(actions::act_on_chats(vec![state.id], ChatAction::Archived(!is_archived.get_untracked())))
        })
    };
    let open_menu = move |event| {
        let chat = chat.get_untracked();
        modal.menu(&event, t().actions, move || {
            let chat = chat.clone();
            crate::secondary(move |views| {
                (views.menu)(modal, vec![chat.clone()], (views.chat_items)(modal, chat.clone()))
            })
        });
    };
    view! {
        <header class="chat-head">
            <a class="button quiet square back" href=move || urls().beside_list("/", &query.read()) aria-label=t().back_to_chats>{icon(icons::LuArrowLeft)}</a>
            {about}
            {move || has_subagents.get().then(|| view! { <a class="button quiet square" href=move || urls().beside_list(&format!("/chats/{}/timeline", state.id), &query.read()) title=t().timeline aria-label=t().timeline>{icon(icons::LuRoute)}</a> })}
            <details class="menu" hidden=move || subagents.read().is_empty()>
                <summary class="button quiet" title=count aria-label=count>{icon(icons::LuWorkflow)}{move || subagents.read().len()}</summary>
                <div>{move || subagents.get().into_iter().map(link).collect_view()}</div>
            </details>
            <button class="button quiet square" hidden=move || chat.with(|it| (it.folder.is_none() && !it.private) || it.access < Access::Prompt) title=t().changes_and_files aria-label=t().changes_and_files aria-pressed=move || has_panel.get().to_string() on:click=move |_| has_panel.set(!has_panel.get())>
                {icon(icons::LuFileDiff)}
            </button>
            <span class="wide-only">{icon_button(icons::LuSearch, t().search_in_chat, move |_| crate::palette::open(modal, Some(state.id)))}</span>
            {move || actions::may_organise(&chat.read()).then(|| view! { <span class="wide-only">{archive}</span> })}
            {icon_button(icons::LuEllipsis, t().actions, open_menu)}
        </header>
        {marks(state)}
        {errand.problem()}
    }
    .into_any()
}

pub fn own_items(modal: Modal, chat: Chat) -> AnyView {
    let (id, takes_prompts) = (chat.id, !matches!(chat.kind, ChatKind::Subagent | ChatKind::Guest));
    let errand = Errand::default();
    let shared = chat.shared || chat.readers.iter().flatten().any(|reader| reader.reason == ReaderReason::Share);
    let share = move || {
        modal.close_after(errand, actions::change_chat(id, ChatPatch { shared: Some(!shared), ..ChatPatch::default() }))
    };
    let share = (chat.own && !chat.private && takes_prompts)
        .then(|| actions::item(icons::LuUsers, if shared { t().unshare_chat } else { t().share_chat }, share));
    let has_terminal = takes_prompts
        && chat.access == Access::Own
        && !chat.private
        && !matches!(chat.runtime, Runtime::Acp | Runtime::Builtin);
    let export = |format, label: &'static str| {
        view! { <a class="item" href=urls().export(id, format) download="" on:click=move |_| modal.close()>{icon(icons::LuDownload)}{label}</a> }
    };
    view! {
        {actions::item(icons::LuSearch, t().search_in_chat, move || crate::palette::open(modal, Some(id)))}
        <a class="item" href=urls().path(&format!("/analytics?days=all&chat={id}"))>{icon(icons::LuChartColumn)}{t().analytics}</a>
        {share}
        {errand.problem()}
        {(takes_prompts && chat.own).then(|| actions::item(icons::LuArrowRightLeft, t().pass_chat, move || continuing::pass(modal, &chat)))}
        {has_terminal.then(|| actions::item(icons::LuSquareTerminal, t().resume_in_terminal, move || continuing::in_terminal(modal, id)))}
        {export("markdown", t().export_markdown)}
        {export("json", t().export_json)}
    }
    .into_any()
}

/// Who sees it, its labels, its worktree, and the chats that it was continued from and in.
fn marks(state: ChatState) -> AnyView {
    let query = use_list_query();
    let audience = Memo::new(move |_| Audience::of(&state.head.read()));
    let shown = Memo::new(move |_| {
        let head = state.head.read();
        (head.chat.labels.clone(), head.chat.worktree.clone(), head.chat.forked_from, head.forks.clone())
    });
    let link = move |id, text: String| view! { <a href=move || urls().chat(id, &query.read(), None)>{icon(icons::LuGitFork)}<span>{text}</span></a> };
    (move || {
        let (labels, worktree, original, forks) = shown.get();
        let audience = audience.get().marks();
        let fork = |(index, ChatLink { id, .. })| link(id, fill(t().fork_number, index + 1));
        (audience.is_some() || !labels.is_empty() || worktree.is_some() || original.is_some() || !forks.is_empty()).then(|| {
            view! {
                <div class="chat-marks">
                    {audience}
                    {labels::chips(&labels)}
                    {worktree.map(|path| view! { <span title=path>{icon(icons::LuGitBranch)}{t().in_worktree}</span> })}
                    {original.map(|id| link(id, t().original_chat.to_owned()))}
                    {forks.into_iter().enumerate().map(fork).collect_view()}
                </div>
            }
        })
    })
    .into_any()
}

/// Who sees a chat, as its viewer is told.
#[derive(Clone, PartialEq)]
enum Audience {
    /// The hub has one account, so there is nothing to say.
    Alone,
    Private,
    Team {
        /// Everyone but the viewer.
        others: Vec<String>,
        /// Why the viewer sees only a part.
        limit: Option<&'static str>,
    },
}

impl Audience {
    fn of(ChatHead { chat, viewer, .. }: &ChatHead) -> Self {
        if chat.private {
            return Self::Private;
        }
        let Some(readers) = &chat.readers else { return Self::Alone };
        let name = |reader: &Reader| {
            if reader.partial { fill(t().sees_a_part, &reader.name) } else { reader.name.clone() }
        };
        let owner = (!chat.own).then(|| chat.owner.clone());
        let readers = readers.iter().filter(|reader| reader.name != *viewer).map(name);
        let limit = if chat.own { t().share_has_ended } else { t().you_see_a_part };
        Self::Team { others: owner.into_iter().chain(readers).collect(), limit: chat.partial.then_some(limit) }
    }

    fn marks(self) -> Option<AnyView> {
        let mark = |glyph, text: String| view! { <span class="audience">{icon(glyph)}{text}</span> }.into_any();
        match self {
            Self::Alone => None,
            Self::Private => Some(
                view! { <span title=t().private_readers>{icon(icons::LuLock)}{t().private_chat}</span> }.into_any(),
            ),
            Self::Team { others, limit } => {
                let names = others.join(", ");
                let readers = match others.len() {
                    0 => mark(icons::LuUser, t().only_you_see.to_owned()),
                    1..=MAX_NAMED_READERS => mark(icons::LuUsers, fill(t().also_seen_by, names)),
                    count => {
                        let summary = plural(t().seen_by_many, count as u64);
                        view! { <details class="audience"><summary class="link">{summary}</summary>{names}</details> }
                            .into_any()
                    }
                };
                Some((readers, limit.map(|why| mark(icons::LuEyeOff, why.to_owned()))).into_any())
            }
        }
    }
}
