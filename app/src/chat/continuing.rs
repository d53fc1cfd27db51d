//! The dialogs for going on elsewhere: in a fork, with another agent, or in a terminal.

use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use model::{
    agent::Agent,
    chat::Chat,
    ids::{ChatId, EntryId},
    sharing::Access,
};

use super::remote;
use crate::{
    agents::{fetch_agents, name_among},
    list::use_list_query,
    locales::t,
    ui::{Errand, Modal, browser, command_box, fetched, hint, labelled, options, text_field},
    urls,
};

pub fn fork(modal: Modal, chat: ChatId, entry: EntryId) {
    modal.show(t().fork, move || {
        let (errand, query, navigate) = (Errand::default(), use_list_query(), use_navigate());
        let start = move |_| {
            let (navigate, list) = (navigate.clone(), query.get_untracked());
            errand.run(async move {
                navigate(&urls().chat(remote::fork_chat(chat, entry).await?, &list, None), crate::to_whole_path());
                Ok(())
            });
        };
        let go = view! { <button class="button primary" autofocus disabled=errand.busy on:click=start>{t().fork_verb}</button> };
        view! { <p>{t().fork_hint}</p> <p class="note">{t().fork_files_hint}</p> {modal.footer(errand, go.into_any())} }.into_any()
    });
}

pub fn pass(modal: Modal, chat: &Chat) {
    let (id, current, folder, private) = (chat.id, chat.agent_id, chat.folder.clone(), chat.private);
    modal.show(t().pass_chat, move || {
        let errand = Errand::default();
        let save = move |event: web_sys::SubmitEvent| {
            let form = browser::submitted(&event);
            if let Ok(agent) = browser::value_of(&form, "agent").parse() {
                modal.close_after(errand, remote::pass_chat(id, agent, browser::value_of(&form, "folder")));
            }
        };
        let select = move |mut agents: Vec<Agent>| {
            agents.sort_by_key(|agent| agent.id == current);
            agents.retain(|agent| agent.access >= Access::Prompt);
            let all = agents.iter().map(|agent| (agent.id.to_string(), name_among(agent, &agents))).collect();
            labelled(t().agent, view! { <select name="agent" required>{options(all, "")}</select> }.into_any())
        };
        let go = view! { <button class="button primary" disabled=errand.busy>{t().pass_verb}</button> };
        view! {
            <form class="stack" on:submit=save>
                {fetched(fetch_agents, select)}
                {(!private).then(|| text_field(t().folder, "folder", folder.clone(), ""))}
                {hint(if private { t().pass_gives_in_private } else { t().pass_gives })}
                {fetched(move || remote::fetch_recap(id), recap)}
                {modal.footer(errand, go.into_any())}
            </form>
        }
        .into_any()
    });
}

pub fn recap(text: String) -> AnyView {
    view! { <pre class="output" tabindex="0" role="group" aria-label=t().recap><code>{text}</code></pre> }.into_any()
}

pub fn in_terminal(modal: Modal, chat: ChatId) {
    modal.show(t().resume_in_terminal, move || {
        view! { {hint(t().resume_hint)} {fetched(move || remote::resume_command(chat), command_box)} }.into_any()
    });
}
