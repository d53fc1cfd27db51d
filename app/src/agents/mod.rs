//! The Agents page: whether each can take a prompt, what it may always do, and the projects that could become one.

mod form;
mod grants;
mod provider;
mod remote;
mod removal;
mod sharing;

pub use form::first_agent;
use icondata_lu::{LuInfo, LuListOrdered, LuPencil, LuPlus, LuTags, LuTrash2, LuUsers};
use leptos::prelude::*;
use model::{
    agent::{Agent, Permissions, Project, Readiness, Rule, UnreadFile},
    chat::ChatFilter,
    entry::RuleScope,
    sharing::Access,
    text::folder_name,
    urls::ListQuery,
};
pub use remote::fetch_agents;

use crate::{
    labels,
    live::Live,
    locales::{fill, plural, t},
    ui::{Errand, Modal, avatar, browser, button, command_box, empty_state, icon, icon_button, load},
    urls,
};

#[component]
pub fn AgentsPage() -> impl IntoView {
    let (live, modal) = (expect_context::<Live>(), Modal::get());
    Effect::new(|| browser::set_title(t().agents));
    let cards = |agents: RwSignal<Vec<Agent>>| {
        let none = move || agents.read().is_empty().then(|| empty_state(t().no_agents, t().no_agents_hint, None));
        view! { {none} {move || agents.get().into_iter().map(card).collect_view()} }.into_any()
    };
    view! {
        <main class="page">
            <div class="column">
                <header>
                    <h1>{t().agents}</h1>
                    <button class="button primary" on:click=move |_| form::open(modal, None)>{icon(LuPlus)}{t().new_agent}</button>
                </header>
                <p class="hint">{t().agents_hint}</p>
                {load(|| (), |()| fetch_agents(), move || live.agents.track(), cards)}
                {load(|| (), |()| remote::unclaimed_projects(), move || live.agents.track(), |all| (move || projects(all.get())).into_any())}
                {load(|| (), |()| remote::unread_files(), move || live.status.track(), |files| (move || unread(files.get())).into_any())}
            </div>
        </main>
    }
    .into_any()
}

fn card(agent: Agent) -> AnyView {
    let (modal, errand, id) = (Modal::get(), Errand::default(), agent.id);
    let edited = agent.clone();
    let own = ListQuery { filter: ChatFilter { agent: Some(id), ..ChatFilter::default() }, ..ListQuery::default() };
    let address = agent.provider.as_ref().map(|provider| provider.base_url.clone());
    let history = agent.history_folder.clone().filter(|_| address.is_none());
    let servers = Some(agent.mcp_server_names.join(", ")).filter(|names| !names.is_empty());
    let (machine, is_own, may_prompt) =
        (Some(agent.node_name.clone()), agent.access == Access::Own, agent.access >= Access::Prompt);
    let (shares, audience) = (agent.shares.clone(), sharing::summary(&agent.shares));
    let facts = [
        (t().machine, &machine),
        (t().shared_with, &audience),
        (t().address, &address),
        (t().history_in, &history),
        (t().folder, &agent.folder),
        (t().model, &agent.model),
        (t().mcp_servers, &servers),
    ];
    let facts = facts.into_iter().filter_map(|(label, value)| Some(format!("{label}: {}", value.as_ref()?)));
    let rule = move |rule: &Rule| {
        let rule_id = rule.id;
        view! {
            <li>
                <span><code>{rule.scope.subject().to_owned()}</code><small>{rule_meaning(&rule.scope)}</small></span>
                <button class="button quiet" on:click=move |_| errand.run(remote::revoke_rule(id, rule_id))>{t().revoke}</button>
            </li>
        }
    };
    view! {
        <section class="card agent" aria-label=agent.name.clone()>
            <header>
                {avatar(agent.runtime)}
                <h2>{agent.name.clone()}</h2>
                {(agent.readiness == Readiness::Ready).then(|| view! { <span class="badge" data-status="ready">{t().ready}</span> })}
                <span class="actions">
                    <a class="button quiet" href=urls().beside_list("/", &own)>{t().chats}</a>
                    {is_own.then(|| view! { <a class="button quiet" href=urls().path(&format!("/agents/{id}"))>{t().manage}</a> })}
                    {may_prompt.then(|| view! { <a class="button" href=urls().beside_list("/new", &own)>{icon(LuPlus)}{t().new_chat}</a> })}
                </span>
                {is_own.then(|| view! {
                    <span class="actions tools">
                        <a class="button quiet square" href=urls().queue(id, "/agents", &ListQuery::default()) title=t().queue aria-label=t().queue>{icon(LuListOrdered)}</a>
                        {icon_button(LuPencil, t().edit_agent, move |_| form::open(modal, Some(edited.clone())))}
                        {icon_button(LuUsers, t().share_agent, move |_| sharing::open(modal, id, shares.clone()))}
                        {icon_button(LuTags, t().labels, move |_| labels::edit(modal, id))}
                        {icon_button(LuTrash2, t().remove_agent, move |_| removal::open(modal, id))}
                    </span>
                })}
            </header>
            {facts.map(|fact| view! { <p class="hint">{fact}</p> }).collect_view()}
            {(agent.permissions == Permissions::Allow).then(|| view! { <p class="hint">{t().allows_all}</p> })}
            {(!agent.labels.is_empty()).then(|| view! { <p class="toggles">{labels::chips(&agent.labels)}</p> })}
            {readiness(&agent)}
            {(!agent.rules.is_empty()).then(|| view! { <h3>{t().rules}</h3><ul class="items">{agent.rules.iter().map(rule).collect_view()}</ul> })}
            {errand.problem()}
        </section>
    }
    .into_any()
}

/// With its machine, where the agents are on several.
pub fn name_among(agent: &Agent, all: &[Agent]) -> String {
    match all.iter().all(|other| other.node_id == agent.node_id) {
        true => agent.name.clone(),
        false => format!("{} · {}", agent.name, agent.node_name),
    }
}

pub fn rule_meaning(scope: &RuleScope) -> &'static str {
    match scope {
        RuleScope::Command(_) => t().rule_command,
        RuleScope::EditsIn(_) => t().rule_edits,
        RuleScope::Tool(_) => t().rule_tool,
        RuleScope::Call(_) => t().rule_call,
        RuleScope::TrustIn(_) => t().rule_trust,
    }
}

/// What keeps the agent from taking a prompt, and the way to mend it. Nothing for one that is ready.
pub fn readiness(agent: &Agent) -> Option<AnyView> {
    let (errand, id) = (Errand::default(), agent.id);
    let content = match agent.readiness.clone() {
        Readiness::Ready => return None,
        Readiness::AdapterMissing { package, failure } => view! {
            <p>{t().adapter_missing}" "<code>{package}</code></p>
            {failure.map(|output| view! { <p>{t().install_failed}</p><pre class="output"><code>{output}</code></pre> })}
            <button class="button" disabled=errand.busy on:click=move |_| errand.run(remote::install_adapter(id))>{t().install}</button>
            {errand.problem()}
        }
        .into_any(),
        Readiness::Installing { package } => view! { <p class="working">{fill(t().installing, package)}</p> }.into_any(),
        Readiness::NodeJsMissing { version, run } => view! { <p>{fill(t().node_js_missing, version)}</p>{command_box(run)} }.into_any(),
        Readiness::CommandMissing { program } => view! { <p>{t().command_missing}" "<code>{program}</code></p> }.into_any(),
        Readiness::NoSandbox { reason } => view! { <p>{fill(t().sandbox_missing, reason)}</p> }.into_any(),
        Readiness::Offline => view! { <p>{t().machine_is_offline}</p> }.into_any(),
    };
    Some(view! { <div class="note readiness" role="status">{icon(LuInfo)}<div>{content}</div></div> }.into_any())
}

fn projects(projects: Vec<Project>) -> Option<AnyView> {
    const MAX_SHOWN: usize = 30;
    let errand = Errand::default();
    let item = move |project: Project| {
        let about = format!(
            "{} · {} · {}",
            project.folder,
            project.runtime.product_name(),
            plural(t().chat_count, project.chats)
        );
        let name = folder_name(&project.folder).to_owned();
        view! { <li><span><b>{name}</b><small>{about}</small></span>{button("button", t().make_agent, errand, move || errand.run(remote::adopt_project(project.clone())))}</li> }
    };
    (!projects.is_empty()).then(|| {
        view! {
            <section class="card" aria-label=t().projects_seen>
                <h2>{t().projects_seen}</h2>
                <p class="hint">{t().projects_seen_hint}</p>
                {errand.problem()}
                <ul class="items">{projects.into_iter().take(MAX_SHOWN).map(item).collect_view()}</ul>
            </section>
        }
        .into_any()
    })
}

fn unread(files: Vec<UnreadFile>) -> Option<AnyView> {
    let item = |UnreadFile { path, error }| {
        view! { <li><span><code>{path}</code><small>{error.unwrap_or_else(|| t().unknown_format.to_owned())}</small></span></li> }
    };
    (!files.is_empty()).then(|| {
        let items = files.into_iter().map(item).collect_view();
        view! { <section class="card" id="unread"><h2>{t().unread_files}</h2><ul class="items">{items}</ul></section> }
            .into_any()
    })
}
