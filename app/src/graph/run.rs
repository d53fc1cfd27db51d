//! The first message of a chat that is begun on an agent's page.

use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use model::{
    chat::{NewChat, NewPrompt},
    choice::{ChoicePatch, Choices},
    ids::AgentId,
};

use crate::{
    composer::{Composer, Draft, Picker},
    locales::t,
    new_chat::start_chat,
    ui::hint,
    urls,
};

#[component]
pub fn FirstMessage() -> impl IntoView {
    let id = super::use_agent_id();
    move || id.get().parse().ok().map(|agent| untrack(|| form(agent)))
}

fn form(agent_id: AgentId) -> AnyView {
    let (place, picked) = (Memo::new(move |_| (agent_id, None)), RwSignal::new(ChoicePatch::default()));
    let (offer, draft, navigate) =
        (Picker::offer_for(place), Draft::new(format!("run {agent_id}")), StoredValue::new(use_navigate()));
    let chosen = Signal::derive(move || picked.read().applied_to(offer.read().defaults.clone()));
    let choose = Callback::new(move |new| picked.update(|old| old.include(new)));
    let picker = Picker { place, has_files: true, offer, is_hidden: false.into(), chosen, last_model: None, choose };
    let send = Callback::new(move |_| {
        let ChoicePatch(Choices { model, effort, mode, skill }) = picked.get_untracked();
        draft.send(move |NewPrompt { text, attachments, request_id, .. }| async move {
            let (folder, worktree, private) = Default::default();
            let chat = start_chat(NewChat {
                agent_id,
                text,
                folder,
                model,
                effort,
                skill,
                mode,
                worktree,
                attachments,
                request_id,
                private,
            })
            .await?;
            navigate.try_with_value(|navigate| {
                navigate(&urls().path(&format!("/agents/{agent_id}/run/{chat}")), crate::to_whole_path())
            });
            Ok(())
        });
    });
    view! {
        <div class="start">
            {hint(t().run_hint)}
            <input type="hidden" form="composer" name="agent_id" value=agent_id.to_string() />
            <Composer draft has_queue=true picker action=urls().path("/forms/chats") send />
        </div>
    }
    .into_any()
}
