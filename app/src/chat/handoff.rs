//! A chat with sub-agents: who wrote each reply, the cards between them, and who gets the next message.

use icondata_lu::{LuBellRing, LuBot, LuCornerDownRight, LuCornerUpLeft, LuWorkflow};
use leptos::prelude::*;
use model::{
    chat::{Status, SubagentChat},
    handoff::{Author, BackCause, Card, Said},
    live::Row,
};

use super::{remote, state::ChatState};
use crate::{
    list::use_list_query,
    locales::{fill, t},
    ui::{Errand, avatar, button, hint, icon},
    urls,
};

pub fn author(author: &Author) -> AnyView {
    let (face, role) = match author.is_subagent {
        true => (
            view! { <span class="avatar subagent" aria-hidden="true">{icon(LuBot)}</span> }.into_any(),
            t().role_subagent,
        ),
        false => (avatar(author.runtime), t().agent),
    };
    view! { <span class="author">{face}<b>{author.name.clone()}</b><small>{role}</small></span> }.into_any()
}

/// Only in a chat with sub-agents. What a fork inherited has none.
pub fn byline(state: ChatState, row: RwSignal<Row>) -> AnyView {
    let leg = row.read_untracked().stored.order.leg();
    let writer =
        Memo::new(move |_| state.head.read().authors.iter().find(|(of, _)| *of == leg).map(|(_, it)| it.clone()));
    (move || writer.read().as_ref().map(author)).into_any()
}

fn heading(Card { back, from, to, .. }: &Card) -> AnyView {
    let (glyph, lead) = match back {
        None => (LuCornerDownRight, t().card_handoff),
        Some(BackCause::Done) => (LuCornerUpLeft, t().card_handback),
        Some(BackCause::Failed) => (LuCornerUpLeft, t().card_failed),
        Some(BackCause::Offline) => (LuCornerUpLeft, t().card_offline),
        Some(BackCause::TakenBack) => (LuCornerUpLeft, t().card_taken_back),
    };
    view! { {icon(glyph)}<span><b>{fill(lead, to)}</b><small>{format!("{from} → {to}")}</small></span> }.into_any()
}

/// For a guest, who is not shown what crossed.
pub fn bare_card(card: &Card) -> AnyView {
    view! { <p class="crossing asked">{heading(card)}</p> }.into_any()
}

pub fn card(card: &Card) -> AnyView {
    let Card { back, reason, text, variables, history, files_stay, .. } = card.clone();
    let said = |Said { by_user, text }| format!("{}: {text}", if by_user { t().role_user } else { t().agent });
    let history = history.into_iter().map(said).collect::<Vec<_>>().join("\n");
    let parts = [
        (t().card_reason, reason),
        (if back.is_some() { t().card_result } else { t().message }, text),
        (
            t().variables_crossed,
            variables.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join("\n"),
        ),
        (t().card_history, if history.is_empty() && back.is_none() { t().no_history.to_owned() } else { history }),
    ];
    let parts = parts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| view! { <dt>{name}</dt><dd>{text}</dd> });
    view! {
        <details class="crossing">
            <summary>{heading(card)}</summary>
            <dl>{parts.collect_view()}</dl>
            {files_stay.then(|| hint(t().files_stay))}
        </details>
    }
    .into_any()
}

/// The Calls that are not over. Their chats are not in the list.
pub fn calls(state: ChatState) -> AnyView {
    let is_open = |call: &&SubagentChat| matches!(call.call_status, Some(Status::Running | Status::Waiting));
    let (query, open) = (
        use_list_query(),
        Memo::new(move |_| state.head.read().subagents.iter().filter(is_open).cloned().collect::<Vec<_>>()),
    );
    let note = move |call: SubagentChat| {
        let waits = call.call_status == Some(Status::Waiting);
        let (glyph, words) = if waits { (LuBellRing, t().call_needs_you) } else { (LuWorkflow, t().call_is_running) };
        view! { <p class="note" class:warning=waits>{icon(glyph)}<span>{words}" "<a href=urls().chat(call.id, &query.read(), None)>{call.title}</a></span></p> }
    };
    (move || open.get().into_iter().map(note).collect_view()).into_any()
}

/// With an errand, control can be taken back.
pub fn recipient(state: ChatState, errand: Option<Errand>) -> AnyView {
    let holder = Memo::new(move |_| state.head.read().authors.last().map(|(_, holder)| holder.clone()));
    let drawn = move || {
        let holder = holder.get()?;
        let take_back = errand.filter(|_| holder.is_subagent).map(|errand| {
            button("button quiet", t().take_back, errand, move || errand.run(remote::take_back(state.id)))
        });
        let details = move || {
            let holder = state.head.read().holder.clone().filter(|_| errand.is_some())?;
            Some(
                view! { <span>{holder.model}</span>{(!holder.online).then(|| view! { <b>{t().its_machine_is_offline}</b> })} },
            )
        };
        Some(
            view! { <p class="recipient"><span>{t().next_message_goes_to}</span>{author(&holder)}{details}{take_back}</p> },
        )
    };
    drawn.into_any()
}
