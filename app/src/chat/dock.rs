//! What stands below a chat: the prompts that wait, why the agent cannot be reached, and the composer.

use std::time::Duration;

use icondata_lu::{LuArchive, LuClock, LuEye, LuInfo, LuSquare, LuSquareTerminal, LuWifiOff, LuWorkflow};
use leptos::{prelude::*, task::spawn_local};
use model::{
    agent::Agent,
    chat::{ChatAction, ChatKind, ChatPatch, NewPrompt, QueuedPrompt, Status, TurnState},
    choice::{ChoicePatch, Choices},
    error::AppError,
    sharing::Access,
    text::one_line,
};

use super::{context, remote, scroll::Scroll, state::ChatState};
use crate::{
    agents::{fetch_agents, readiness},
    composer::{Composer, Draft, Picker},
    list::{
        actions::{act_on_chats, change_chat},
        use_list_query,
    },
    live::Live,
    locales::t,
    offline::outbox::{Outbox, Unsent},
    remote::Problem,
    ui::{Modal, icon},
    urls,
};

const STOP_RESTS_FOR: Duration = Duration::from_millis(1200);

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
        return view! { {super::handoff::calls(state)}<p class="note">{icon(LuWorkflow)}<span>{t().subagent_read_only}" "{parent}</span></p> }
            .into_any();
    }
    let may_prompt = Memo::new(move |_| state.head.read().chat.access >= Access::Prompt);
    let why =
        if state.head.read_untracked().chat.kind == ChatKind::Guest { t().guest_read_only } else { t().read_only_chat };
    let read_only = move || view! { <p class="note">{icon(LuEye)}<span>{why}</span></p> }.into_any();
    (move || if may_prompt.get() { untrack(|| controls(state, scroll)) } else { read_only() }).into_any()
}

fn controls(state: ChatState, scroll: Scroll) -> AnyView {
    let mark = if state.head.read_untracked().chat.private { " private" } else { "" };
    let (draft, outbox) = (Draft::new(format!("{}{mark}", state.id)), expect_context::<Outbox>());
    let live = expect_context::<Live>();
    let unarchive = move || act_on_chats(vec![state.id], ChatAction::Archived(false));
    let send = Callback::new(move |_| {
        let chat = state.head.read_untracked().chat.clone();
        let files = draft.attached();
        // Without a connection the chat may change unseen, so the prompt takes along the mode that is on screen.
        let mut choices = draft.picked.get_untracked().0;
        choices.mode = choices.mode.or(chat.choices.mode.clone().filter(|_| live.lost.get_untracked()));
        draft.send(move |prompt| async move {
            let prompt = NewPrompt { choices, ..prompt };
            outbox.send(&chat, prompt, files, || draft.save()).await?;
            // Its answer would not be seen in the archive.
            if chat.archived {
                let _ = unarchive().await;
            }
            Ok(())
        });
        scroll.to_end();
    });
    let has_queue = Memo::new(move |_| state.head.with(|head| head.chat.access == Access::Own && !head.chat.private));
    let in_terminal = move || state.head.read().chat.in_terminal;
    let can_stop = move || matches!(state.head.read().chat.status, Status::Running | Status::Waiting) && !in_terminal();
    // The next prompt may start at once, and a second click must not stop that too.
    let is_stopping = RwSignal::new(false);
    let stop = move |_| {
        let Some(turn) = state.head.read_untracked().open_turn else { return };
        is_stopping.set(true);
        set_timeout(move || _ = is_stopping.try_set(false), STOP_RESTS_FOR);
        draft.errand.run(remote::stop_turn(state.id, turn));
    };
    let waiting = move |prompt: QueuedPrompt| {
        let reason = match prompt.state {
            TurnState::WaitingForSlot => t().queued_for_slot,
            TurnState::WaitingForTerminal => t().queued_for_terminal,
            _ => t().queued,
        };
        let shown = one_line(&prompt.text, 300);
        let withdraw = move |_| {
            let text = prompt.text.clone();
            let restore = draft.restorer();
            draft.errand.run(async move {
                remote::withdraw_prompt(state.id, prompt.id).await.map(|files| restore(&text, files))
            });
        };
        view! {
            <li>
                {icon(LuClock)}
                <span><b>{shown}</b><small>{move || if state.head.with(|head| head.holder.as_ref().map_or(head.chat.online, |it| it.online)) { reason } else { t().queued_for_machine }}</small></span>
                <button class="button quiet" on:click=withdraw>{t().withdraw}</button>
            </li>
        }
    };
    let unsent = move |unsent: Unsent| {
        let (shown, reason) = (
            one_line(&unsent.prompt.text, 300),
            unsent
                .refusal
                .as_ref()
                .map_or(if mark.is_empty() { t().waits_for_hub } else { t().waits_in_tab }.to_owned(), |it| {
                    t().error(it)
                }),
        );
        let withdraw = move |_| {
            let unsent = unsent.clone();
            let restore = draft.restorer();
            draft.errand.run(async move {
                let files = outbox.withdraw(&unsent).await?;
                restore(&unsent.prompt.text, files);
                Ok(())
            });
        };
        view! { <li>{icon(LuWifiOff)}<span><b>{shown}</b><small>{reason}</small></span><button class="button quiet" on:click=withdraw>{t().withdraw}</button></li> }
    };
    view! {
        {super::jobs::jobs(state)}
        <ul class="queued">
            <For each=move || state.head.read().queued.clone() key=|prompt| (prompt.id, prompt.state) children=waiting />
            {move || outbox.unsent.get().into_iter().filter(|it| it.chat == state.id && !it.is_withdrawn && (it.is_late || live.lost.get())).map(unsent).collect_view()}
        </ul>
        <p class="note" hidden=move || !in_terminal()>{icon(LuSquareTerminal)}<span>{t().in_terminal_why}</span></p>
        <p class="note" hidden=move || !state.head.read().chat.archived>
            {icon(LuArchive)}
            <span>{t().chat_is_archived}" "<button class="link" on:click=move |_| draft.errand.run(unarchive())>{t().unarchive}</button></span>
        </p>
        {super::handoff::calls(state)}
        {super::handoff::recipient(state, Some(draft.errand))}
        {agent_readiness(state)}
        {context::warning(state)}
        <Composer draft has_queue picker=picker(state, draft) action=urls().path(&format!("/forms/chats/{}", state.id)) send>
            {context::gauge(state)}
            <button type="button" class="button stop" aria-label=t().stop hidden=move || !can_stop() disabled=is_stopping on:click=stop>
                {icon(LuSquare)}<span>{t().stop}</span>
            </button>
        </Composer>
    }
    .into_any()
}

fn picker(state: ChatState, draft: Draft) -> Picker {
    let place = Memo::new(move |_| {
        state.head.with(|head| (head.chat.agent_id, head.chat.worktree.clone().or(head.chat.folder.clone())))
    });
    // A choice stays with the draft, and goes with its prompt, until the hub is seen to have it.
    let choose = move |new: Choices| {
        draft.pick(|picked| picked.include(new.clone()));
        let Choices { model, effort, mode, skill } = new;
        draft.errand.run(async move {
            match change_chat(state.id, ChatPatch { model, effort, mode, skill, ..ChatPatch::default() }).await {
                Err(Problem(AppError::Unreachable)) => Ok(()),
                answer => answer.inspect_err(|_| draft.pick(|picked| *picked = ChoicePatch::default())),
            }
        });
    };
    let stored = Memo::new(move |_| state.head.read().chat.choices.clone());
    Effect::new(move || {
        let stored = stored.get();
        let picked = draft.picked.get_untracked().0;
        let unless_stored =
            |picked: Option<String>, stored: Option<String>| picked.filter(|it| *it != stored.unwrap_or_default());
        let rest = Choices {
            model: unless_stored(picked.model, stored.model),
            effort: unless_stored(picked.effort, stored.effort),
            mode: unless_stored(picked.mode, stored.mode),
            skill: unless_stored(picked.skill, stored.skill),
        };
        if draft.picked.read().0 != rest {
            draft.pick(|picked| picked.0 = rest);
        }
    });
    Picker {
        place,
        has_files: !state.head.read_untracked().chat.private,
        offer: Picker::offer_for(place),
        is_hidden: Signal::derive(move || state.head.read().holder.is_some()),
        chosen: Signal::derive(move || draft.picked.read().applied_to(state.head.read().chat.choices.clone())),
        last_model: Some(Signal::derive(move || state.head.read().chat.model.clone())),
        choose: Callback::new(choose),
    }
}

/// Asked of the node after the page is shown, so that reading a chat never waits for it.
fn agent_readiness(state: ChatState) -> AnyView {
    let (live, modal, agents) = (expect_context::<Live>(), Modal::get(), RwSignal::new(None::<Vec<Agent>>));
    Effect::new(move || {
        live.agents.track();
        spawn_local(async move { _ = fetch_agents().await.map(|all| agents.try_set(Some(all))) });
    });
    let agent = Memo::new(move |_| {
        let id = state.head.read().chat.agent_id;
        agents.read().as_ref().map(|all| all.iter().find(|agent| agent.id == id).cloned())
    });
    let removed = move || {
        let pass = move |_| {
            crate::secondary::open(move |views| {
                _ = state.head.try_get_untracked().map(|head| (views.pass)(modal, &head.chat))
            })
        };
        view! { <p class="note">{icon(LuInfo)}<span>{t().agent_was_removed}" "<button class="link" on:click=pass>{t().pass_chat}</button></span></p> }
    };
    (move || agent.get().map(|agent| agent.map_or_else(|| removed().into_any(), |agent| readiness(&agent).into_any())))
        .into_any()
}
