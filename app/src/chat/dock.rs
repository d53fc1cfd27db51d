//! What stands below a chat: the prompts that wait, why the agent cannot be reached, and the composer.

use icondata_lu::{LuClock, LuSquare, LuSquareTerminal, LuWorkflow};
use leptos::{prelude::*, task::spawn_local};
use model::{
    agent::Agent,
    chat::{ChatKind, QueuedPrompt, Status, TurnState},
    text::one_line,
};

use super::{
    composer::{Composer, Draft},
    remote,
    scroll::Scroll,
    state::ChatState,
};
use crate::{
    agents::{fetch_agents, readiness},
    list::use_list_query,
    live::Live,
    locales::t,
    ui::icon,
    urls,
};

pub fn dock(state: ChatState, scroll: Scroll) -> AnyView {
    if state.head.read_untracked().chat.kind == ChatKind::Subagent {
        let query = use_list_query();
        let parent = move || {
            state
                .head
                .read()
                .parent
                .map(|id| view! { <a href=urls().chat(id, &query.read(), None)>{t().open_parent}</a> })
        };
        return view! { <p class="note">{icon(LuWorkflow)}<span>{t().subagent_read_only}" "{parent}</span></p> }
            .into_any();
    }
    let draft = Draft::new(state.id.to_string());
    let send = Callback::new(move |_| {
        draft.send(move |text, request| remote::send_prompt(state.id, text, request));
        scroll.to_end();
    });
    let in_terminal = move || state.head.read().chat.in_terminal;
    let can_stop = move || matches!(state.head.read().chat.status, Status::Running | Status::Waiting) && !in_terminal();
    let waiting = move |prompt: QueuedPrompt| {
        let reason = match prompt.state {
            TurnState::WaitingForSlot => t().queued_for_slot,
            TurnState::WaitingForTerminal => t().queued_for_terminal,
            _ => t().queued,
        };
        let shown = one_line(&prompt.text, 300);
        let withdraw = move |_| {
            let text = prompt.text.clone();
            draft
                .errand
                .run(async move { remote::withdraw_prompt(state.id, prompt.id).await.map(|()| draft.restore(&text)) });
        };
        view! {
            <li>
                {icon(LuClock)}
                <span><b>{shown}</b><small>{reason}</small></span>
                <button class="button quiet" on:click=withdraw>{t().withdraw}</button>
            </li>
        }
    };
    view! {
        <ul class="queued">
            <For each=move || state.head.read().queued.clone() key=|prompt| (prompt.id, prompt.state) children=waiting />
        </ul>
        <p class="note" hidden=move || !in_terminal()>{icon(LuSquareTerminal)}<span>{t().in_terminal_why}</span></p>
        {agent_readiness(state)}
        <Composer draft action=urls().path(&format!("/forms/chats/{}", state.id)) send>
            <button type="button" class="button stop" aria-label=t().stop hidden=move || !can_stop() on:click=move |_| draft.errand.run(remote::stop_turn(state.id))>
                {icon(LuSquare)}<span>{t().stop}</span>
            </button>
        </Composer>
    }
    .into_any()
}

/// Asked of the node after the page is shown, so that reading a chat never waits for it.
fn agent_readiness(state: ChatState) -> AnyView {
    let (live, agent) = (expect_context::<Live>(), RwSignal::new(None::<Agent>));
    let id = state.head.read_untracked().chat.agent_id;
    Effect::new(move || {
        live.agents.track();
        spawn_local(async move {
            if let Ok(agents) = fetch_agents().await {
                agent.try_set(agents.into_iter().find(|agent| agent.id == id));
            }
        });
    });
    (move || agent.read().as_ref().map(readiness)).into_any()
}
