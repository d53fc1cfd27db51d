//! An agent's queue of prompts, as a dialog over any page. It is open while the address has `queue=` and the agent's id.

mod board;
mod closing;
mod limits;
mod line;
mod moving;
mod options;
mod remote;
mod report;
mod setting;
mod typing;
mod windows;

use board::Board;
use closing::Closing;
use icondata_lu::{LuFolder, LuListOrdered, LuPlus, LuX};
use leptos::{html, prelude::*, task::spawn_local};
use leptos_router::{
    NavigateOptions,
    hooks::{use_navigate, use_query_map},
};
use model::{ids::AgentId, queue::QueueRequest};
use remote::Opened;
pub use report::spent;

use crate::{
    list::use_list_query,
    live::Live,
    locales::{fill, plural, t},
    ui::{Modal, browser, button, hint, icon, load, text_field},
    urls, use_path,
};

/// The composer's button.
pub fn opener(agent: Signal<AgentId>) -> AnyView {
    let (live, path, query, count) = (expect_context::<Live>(), use_path(), use_list_query(), RwSignal::new(None));
    Effect::new(move || {
        live.queues.track();
        let asked = agent.get();
        spawn_local(async move {
            let length = remote::queue_length(asked).await.ok();
            (agent.try_get_untracked() == Some(asked)).then(|| count.try_set(length));
        });
    });
    view! {
        <a
            class="button quiet prompts"
            href=move || urls().queue(agent.get(), &path.read(), &query.read())
            title=move || count.get().map(|count| plural(t().queue_count, count))
        >
            {icon(LuListOrdered)}
            {t().prompts}
            {move || count.get().filter(|count| *count > 0).map(|count| view! { <b>{count}</b> })}
        </a>
    }
    .into_any()
}

pub fn dialog() -> AnyView {
    let parameters = use_query_map();
    let agent = Memo::new(move |_| parameters.read().get("queue").and_then(|id| id.parse::<AgentId>().ok()));
    (move || agent.get().map(|agent| untrack(|| crate::secondary(move |views| (views.queue)(agent))))).into_any()
}

pub fn frame(agent: AgentId) -> AnyView {
    let (live, path, query, navigate) = (expect_context::<Live>(), use_path(), use_list_query(), use_navigate());
    let (element, behind) = (NodeRef::<html::Dialog>::new(), move || urls().beside_list(&path.read(), &query.read()));
    // The server's HTML can only have it open. The focus trap needs a script, and must not take the focus from a typist.
    Effect::new(move |_| {
        let dialog = element.get()?;
        request_animation_frame(move || {
            let typist = browser::focused().filter(|focused| dialog.contains(Some(focused)));
            dialog.close();
            let _ = dialog.show_modal();
            typist.map(|field| field.focus());
        });
        Some(())
    });
    let closing = Closing::default();
    let close = Callback::new(move |()| {
        navigate(&untrack(behind), NavigateOptions { scroll: false, ..crate::to_whole_path() })
    });
    let leave = move |event: web_sys::Event| {
        event.prevent_default();
        closing.attempt(close);
    };
    let on_close = move |_: web_sys::Event| {
        let is_wanted = [closing.is_waiting, closing.is_asking].iter().any(|it| it.try_get_untracked() == Some(true));
        Modal::stay_open(element, is_wanted);
    };
    let question = move || Modal::closing_question(t().queue_unsaved, closing.is_asking, move || close.run(()));
    let stale = move || {
        live.queues.track();
        live.agents.track();
    };
    view! {
        <dialog node_ref=element class="modal queue" open aria-label=t().queue on:cancel=leave on:close=on_close>
            <div class="sheet">
                <header>
                    <h2>{t().queue}</h2>
                    <a class="button quiet square" href=behind title=t().close aria-label=t().close on:click=move |event| leave(event.into())>{icon(LuX)}</a>
                    {move || closing.is_asking.get().then(question)}
                </header>
                {load(move || agent, remote::open_queue, stale, move |opened| content(agent, opened, closing))}
            </div>
        </dialog>
    }
    .into_any()
}

fn content(agent: AgentId, opened: RwSignal<Opened>, closing: Closing) -> AnyView {
    let board = Board::new(agent, opened, closing);
    let query = use_list_query();
    let sent = move || {
        let href = urls().chat(board.sent.get()?, &query.read().cleared(), None);
        Some(view! { {t().row_sent}" "<a href=href>{t().open_chat}</a>" " })
    };
    let deleted = move || {
        let rows = board.deleted.get();
        let last = *rows.last()?;
        let words = if rows.len() == 1 { t().row_deleted.to_owned() } else { fill(t().rows_deleted, rows.len()) };
        Some(view! { {words}" "{button("link", t().undo, board.errand, move || board.ask(QueueRequest::Undo(last)))} })
    };
    view! {
        {place(board, opened)}
        {options::autosend(board)}
        {report::state(board)}
        <div><button type="button" class="button" on:click=move |_| board.write_new()>{icon(LuPlus)}{t().new_prompt}</button></div>
        <ol class="lines" aria-label=t().prompts>
            <For each=move || board.shown.get() key=|id| *id children=move |id| line::line(board, id) />
        </ol>
        {report::summary(board)}
        <div class="queue-foot">
            {board.errand.problem()}
            <footer>{move || plural(t().queue_count, board.queue.read().rows.len() as u64)}</footer>
            <span role="status">{sent}{deleted}</span>
        </div>
    }
    .into_any()
}

fn place(board: Board, opened: RwSignal<Opened>) -> AnyView {
    let folder = Memo::new(move |_| board.queue.read().state.folder.clone());
    let give = move |event: web_sys::SubmitEvent| {
        board.errand.run(remote::give_folder(board.agent, browser::value_of(&browser::submitted(&event), "folder")));
    };
    let drawn = move || {
        match folder.get() {
        Some(folder) => view! { <p class="queue-place"><b>{move || opened.read().agent_name.clone()}</b>{icon(LuFolder)}<span title=t().rows_run_in>{folder}</span></p> }.into_any(),
        None => view! {
            {hint(t().queue_needs_folder)}
            <form class="inline" method="dialog" on:submit=give>
                {text_field(t().folder, "folder", None, "~/projects/shop")}
                <button class="button primary">{t().save}</button>
            </form>
        }
        .into_any(),
    }
    };
    drawn.into_any()
}
