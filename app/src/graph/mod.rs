//! An agent's page: its sub-agents as a draft to publish, and beside it a chat to try them in.

mod chip;
mod embedding;
mod picture;
mod remote;
mod run;

use icondata_lu::{LuArrowLeft, LuPlay, LuTriangleAlert};
use leptos::{html, prelude::*};
use leptos_router::{components::Outlet, hooks::use_params_map};
use model::{
    handoff::{Chip, Graph, Mode, Version},
    ids::AgentId,
};
use remote::Opened;
pub use run::FirstMessage;

use crate::{
    agents::name_among,
    live::Live,
    locales::{fill, t},
    ui::{Errand, age, avatar, browser, button, hint, icon, labelled, load, options},
    urls, use_path,
};

/// The draft as this tab has it, which may be ahead of the hub's.
#[derive(Clone, Copy)]
struct Editor {
    agent: AgentId,
    draft: RwSignal<Graph>,
    errand: Errand,
}

impl Editor {
    fn change(self, change: impl FnOnce(&mut Graph)) {
        self.draft.update(change);
        self.save(false);
    }

    fn save(self, publish: bool) {
        self.errand.run(remote::save_graph(self.agent, self.draft.get_untracked(), publish));
    }
}

fn use_agent_id() -> Memo<String> {
    let parameters = use_params_map();
    Memo::new(move |shown: Option<&String>| parameters.read().get("agent").or(shown.cloned()).unwrap_or_default())
}

#[component]
pub fn AgentPage() -> impl IntoView {
    let (live, agent, path) = (expect_context::<Live>(), use_agent_id(), use_path());
    let is_running = Memo::new(move |_| path.read().contains("/run"));
    let notice = RwSignal::new(None);
    let own_page = move || urls().path(&format!("/agents/{}", agent.read()));
    view! {
        <main class="workshop" class:running=is_running>
            <div class="page">{load(move || agent.get(), remote::open_graph, move || live.agents.track(), move |opened| content(opened, is_running, notice))}</div>
            <section class="run-pane" aria-label=t().run hidden=move || !is_running.get()>
                <nav aria-label=t().run>
                    <b>{t().run}</b>
                    <a class="button quiet" href=move || own_page() + "/run">{t().new_chat}</a>
                    <a class="button quiet" href=own_page>{t().close}</a>
                </nav>
                {move || notice.get().map(|text| view! { <p class="note" role="status">{text}</p> })}
                <div class="pane"><Outlet /></div>
            </section>
        </main>
    }
    .into_any()
}

fn content(opened: RwSignal<Opened>, is_running: Memo<bool>, notice: RwSignal<Option<&'static str>>) -> AnyView {
    let Opened { agent, draft, .. } = opened.get_untracked();
    let (editor, field) = (
        Editor { agent: agent.id, draft: RwSignal::new(draft.clone()), errand: Errand::default() },
        NodeRef::<html::Textarea>::new(),
    );
    Effect::new(move || browser::set_title(&opened.read().agent.name));
    let stored = Memo::new(move |_| opened.read().draft.clone());
    Effect::new(move |before: Option<Option<()>>| {
        let (mut stored, field) = (stored.get(), field.get()?);
        // What is being typed, or was typed before hydration, is newer.
        let is_typed = if before.flatten().is_none() {
            field.value() != field.default_value().ok()?
        } else {
            browser::focused().is_some_and(|it| it == *field)
        };
        if is_typed {
            stored.instructions = field.value()
        } else {
            field.set_value(&stored.instructions)
        }
        editor.draft.set(stored);
        Some(())
    });
    let unused = move || {
        let (library, draft) = (opened.get().library, editor.draft.get());
        let free = library.iter().filter(|it| draft.items.iter().all(|chip| chip.agent_id != it.id));
        options(
            [(String::new(), t().add_subagent.to_owned())]
                .into_iter()
                .chain(free.map(|it| (it.id.to_string(), name_among(it, &library))))
                .collect(),
            "",
        )
    };
    let gone = move || {
        let library = opened.get().library;
        let mut chips = editor.draft.get().items;
        chips.retain(|chip| library.iter().all(|agent| agent.id != chip.agent_id));
        let note = |chip: Chip| view! { <p class="note warning">{icon(LuTriangleAlert)}<span>{fill(t().subagent_is_gone, chip.name)}</span></p> };
        chips.into_iter().map(note).collect_view()
    };
    let add = move |event| {
        let chosen = event_target_value(&event);
        let Some(added) = opened.get_untracked().library.into_iter().find(|it| it.id.to_string() == chosen) else {
            return;
        };
        let (inputs, outputs, history, own_folder) = Default::default();
        let chip = Chip {
            agent_id: added.id,
            mode: Mode::Call,
            inputs,
            outputs,
            history,
            own_folder,
            name: added.name,
            slug: added.slug,
        };
        editor.change(|draft| draft.items.push(chip));
    };
    let published = Memo::new(move |_| {
        opened.read().versions.first().filter(|last| last.graph == *editor.draft.read()).map(|last| last.version)
    });
    let path = use_path();
    Effect::new(move |before: Option<(String, usize)>| {
        let (path, versions) = (path.get(), opened.read().versions.len());
        let at_opening = before.filter(|(shown, _)| *shown == path).map_or(versions, |(_, versions)| versions);
        let is_draft = published.get().is_none() && *editor.draft.read() != Graph::default();
        let is_outdated = at_opening < versions && path.contains("/run/");
        notice.set(is_draft.then_some(t().run_unpublished).or(is_outdated.then_some(t().run_outdated)));
        (path, at_opening)
    });
    let state = move || match published.get() {
        Some(version) => view! { <span class="badge" data-status="ready">{fill(t().published_as, version)}</span> },
        None => view! { <span class="badge" data-status="waiting">{t().draft.to_owned()}</span> },
    };
    // Leptos does not escape the children of a text area.
    let typed = draft.instructions.replace('&', "&amp;").replace('<', "&lt;");
    let instructions = view! {
        <textarea node_ref=field rows="4" placeholder=t().graph_instructions_hint inner_html=typed on:input=move |event| editor.draft.write().instructions = event_target_value(&event) on:change=move |_| editor.save(false)></textarea>
    };
    let page = urls().path(&format!("/agents/{}", agent.id));
    view! {
        <div class="column">
            <a class="button quiet to-chat" href=urls().path("/agents")>{icon(LuArrowLeft)}{t().agents}</a>
            <section class="card" aria-label=t().subagents>
                <header>
                    {avatar(agent.runtime)}
                    <h1>{agent.name}</h1>
                    {state}
                    <span class="actions">
                        <button class="button primary" disabled=move || published.get().is_some() on:click=move |_| editor.save(true)>{t().publish}</button>
                        <a class="button" href=move || if is_running.get() { page.clone() } else { format!("{page}/run") } aria-current=move || is_running.get().then_some("true")>{icon(LuPlay)}{t().run}</a>
                    </span>
                </header>
                {crate::manage::buttons(agent.id, agent.runtime)}
                {editor.errand.problem()}
                <h2>{t().subagents}</h2>
                {hint(t().subagents_hint)}
                <ul class="chips">
                    <For each=move || editor.draft.get().items key=|chip| chip.agent_id children=move |it| chip::chip(editor, it) />
                    <li class="field"><select aria-label=t().add_subagent on:change=add>{unused}</select></li>
                </ul>
                {gone}
                {labelled(t().graph_instructions, instructions.into_any())}
                {move || picture::picture(&opened.read().agent.name, &editor.draft.read().items)}
            </section>
            {embedding::card(opened)}
            {move || versions(editor, opened.get().versions)}
        </div>
    }
    .into_any()
}

fn versions(editor: Editor, all: Vec<Version>) -> Option<AnyView> {
    let item = move |Version { version, published_at, graph }| {
        let names = graph
            .items
            .iter()
            .map(|chip| format!("{} ({})", chip.name, chip::mode_name(chip.mode)))
            .collect::<Vec<_>>();
        let restore = button("button quiet", t().restore_version, editor.errand, move || {
            editor.errand.run(remote::restore_version(editor.agent, version))
        });
        view! { <li><span><b>{fill(t().version_number, version)}</b><small>{names.join(", ")}</small></span><small>{age(published_at)}</small>{restore}</li> }
    };
    (!all.is_empty()).then(|| {
        let items = all.into_iter().map(item).collect_view();
        view! { <section class="card" aria-label=t().versions><h2>{t().versions}</h2>{hint(t().versions_hint)}<ul class="items">{items}</ul></section> }.into_any()
    })
}
