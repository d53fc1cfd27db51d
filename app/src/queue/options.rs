//! The AutoSend switch and its menu. Each control sends only its own setting, so that tabs do not undo each other.

use icondata_lu::LuChevronDown;
use leptos::prelude::*;
use model::{
    agent::Permissions,
    autosend::{AutoSend, AutoSendPatch},
};

use super::{board::Board, limits, remote, windows};
use crate::{
    locales::{fill, t},
    ui::{button, fetched, hint, icon, labelled, options},
};

const MAX_FILES_SHOWN: usize = 200;

pub fn autosend(board: Board) -> AnyView {
    let previews = RwSignal::new(false);
    let on_commit = move |is_on: bool| {
        previews.set(is_on);
        (!is_on).then(|| board.configure(|it| it.commit_before_send = Some(false)));
    };
    let commits = Signal::derive(move || board.queue.read().autosend.commit_before_send);
    let toggle = move |labels, get: fn(&AutoSend) -> bool, field: fn(&mut AutoSendPatch) -> &mut Option<bool>| {
        let is_on = Signal::derive(move || get(&board.queue.read().autosend));
        checkbox(board, labels, is_on, Callback::new(move |is_on| board.configure(|patch| *field(patch) = Some(is_on))))
    };
    let permissions = Memo::new(move |_| board.queue.read().autosend.permissions);
    let ways = move || {
        let ways = [(Permissions::Ask, t().unattended_waits), (Permissions::Allow, t().unattended_allowed)];
        options(ways.map(|(way, name)| (way.as_str().to_owned(), name.to_owned())).into(), permissions.get().as_str())
    };
    let choose = move |event| board.configure(|it| it.permissions = event_target_value(&event).parse().ok());
    view! {
        <section class="autosend" aria-label=t().autosend>
            {toggle((t().autosend, ""), |it| it.enabled, |it| &mut it.enabled)}
            <details>
                <summary class="button quiet">{t().autosend_options}{icon(LuChevronDown)}</summary>
                <div class="stack">
                    {toggle((t().send_in_peak, t().send_in_peak_hint), |it| it.send_in_peak_hours, |it| &mut it.send_in_peak_hours)}
                    {checkbox(board, (t().commit_before, t().commit_before_hint), commits, Callback::new(on_commit))}
                    {move || previews.get().then(|| untrack(|| preview(board, previews)))}
                    {toggle((t().hold_autofix, t().hold_autofix_hint), |it| it.hold_autofix, |it| &mut it.hold_autofix)}
                    {labelled(t().unattended_permissions, view! { <select on:change=choose>{ways}</select> }.into_any())}
                    {section(t().peak_hours, windows::list(board))}
                    {section(t().autofix, limits::autofix(board))}
                    {section(t().budgets_and_limits, limits::budgets(board))}
                </div>
            </details>
        </section>
    }
    .into_any()
}

fn section(title: &'static str, content: AnyView) -> AnyView {
    view! { <details class="more"><summary>{icon(LuChevronDown)}{title}</summary><div class="stack">{content}</div></details> }.into_any()
}

fn checkbox(
    board: Board,
    (label, more): (&'static str, &'static str),
    is_on: Signal<bool>,
    set: Callback<bool>,
) -> AnyView {
    let input = NodeRef::<leptos::html::Input>::new();
    // A change that was refused must not stay ticked.
    Effect::new(move |_| input.get().filter(|_| !board.errand.busy.get()).map(|input| input.set_checked(is_on.get())));
    let on_change = move |event| {
        let input: web_sys::HtmlInputElement = event_target(&event);
        set.run(input.checked());
        // Nor one that has still to be confirmed, and so has asked the node nothing.
        if !board.errand.busy.get_untracked() {
            input.set_checked(is_on.get_untracked());
        }
    };
    view! {
        <label class="option">
            <input node_ref=input type="checkbox" role=more.is_empty().then_some("switch") checked=is_on.get_untracked() on:change=on_change />
            <span>{label}{(!more.is_empty()).then(|| view! { <small>{more}</small> })}</span>
        </label>
    }
    .into_any()
}

fn preview(board: Board, previews: RwSignal<bool>) -> AnyView {
    let files = |paths: Vec<String>| {
        let more = paths
            .len()
            .checked_sub(MAX_FILES_SHOWN)
            .filter(|more| *more > 0)
            .map(|more| hint(fill(t().and_more_files, more)));
        let list = paths[..paths.len().min(MAX_FILES_SHOWN)].join("\n");
        match paths.is_empty() {
            true => view! { <p>{t().tree_is_clean}</p> }.into_any(),
            false => view! { <p>{t().commit_takes}</p><pre tabindex="0"><code>{list}</code></pre>{more} }.into_any(),
        }
    };
    let turn_on = move || {
        board.configure(|it| it.commit_before_send = Some(true));
        previews.set(false);
    };
    view! {
        <div class="note">
            <div>
                {fetched(move || remote::uncommitted(board.agent), files)}
                <div class="actions">
                    {button("button primary", t().turn_on, board.errand, turn_on)}
                    {button("button", t().cancel, board.errand, move || previews.set(false))}
                </div>
            </div>
        </div>
    }
    .into_any()
}
