//! The agents: whether each can take a prompt, and what it may always do.

mod remote;

use icondata_lu::{LuInfo, LuPlus};
use leptos::prelude::*;
use model::{
    agent::{Agent, Permissions, Readiness, Rule, UnreadFile},
    chat::ChatFilter,
    entry::RuleScope,
    urls::ListQuery,
};
pub use remote::fetch_agents;

use crate::{
    live::Live,
    locales::{fill, t},
    ui::{Errand, avatar, browser, command_box, empty_state, field, icon, load},
    urls,
};

#[component]
pub fn AgentsPage() -> impl IntoView {
    let live = expect_context::<Live>();
    Effect::new(|| browser::set_title(t().agents));
    let cards = |agents: RwSignal<Vec<Agent>>| {
        let none = move || agents.read().is_empty().then(|| empty_state(t().no_agents, t().no_agents_hint, None));
        view! { {none} {move || agents.get().into_iter().map(card).collect_view()} }.into_any()
    };
    view! {
        <main class="page">
            <div class="column">
                <h1>{t().agents}</h1>
                <p class="hint">{t().agents_hint}</p>
                {load(|| (), |()| fetch_agents(), move || live.agents.track(), cards)}
                {add_form()}
                {load(|| (), |()| remote::unread_files(), move || live.status.track(), |files| (move || unread(files.get())).into_any())}
            </div>
        </main>
    }
    .into_any()
}

fn card(agent: Agent) -> AnyView {
    let (errand, id) = (Errand::default(), agent.id);
    let own = ListQuery { filter: ChatFilter { agent: Some(id), ..ChatFilter::default() }, ..ListQuery::default() };
    let facts = [(t().history_in, &agent.history_folder), (t().folder, &agent.folder), (t().model, &agent.model)];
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
                    <a class="button" href=urls().beside_list("/new", &own)>{icon(LuPlus)}{t().new_chat}</a>
                </span>
            </header>
            {facts.map(|fact| view! { <p class="hint">{fact}</p> }).collect_view()}
            {(agent.permissions == Permissions::Allow).then(|| view! { <p class="hint">{t().allows_all}</p> })}
            {readiness(&agent)}
            {(!agent.rules.is_empty()).then(|| view! { <h3>{t().rules}</h3><ul class="items">{agent.rules.iter().map(rule).collect_view()}</ul> })}
            {errand.problem()}
        </section>
    }
    .into_any()
}

pub fn rule_meaning(scope: &RuleScope) -> &'static str {
    match scope {
        RuleScope::Command(_) => t().rule_command,
        RuleScope::EditsIn(_) => t().rule_edits,
        RuleScope::Tool(_) => t().rule_tool,
        RuleScope::Call(_) => t().rule_call,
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
        Readiness::Offline => view! { <p>{t().error_node_offline}</p> }.into_any(),
    };
    Some(view! { <div class="note readiness" role="status">{icon(LuInfo)}<div>{content}</div></div> }.into_any())
}

fn add_form() -> AnyView {
    let errand = Errand::default();
    let add = move |event: web_sys::SubmitEvent| {
        let form = browser::submitted(&event);
        let adding = remote::add_acp_agent(browser::value_of(&form, "name"), browser::value_of(&form, "command"));
        errand.run(async move { adding.await.map(|()| form.reset()) });
    };
    view! {
        <section class="card">
            <h2>{t().add_agent}</h2>
            <p class="hint">{t().add_agent_hint}</p>
            <form class="inline" method="dialog" on:submit=add>
                {field(t().name, "name", "text", "off")}
                {field(t().command, "command", "text", "off")}
                <button class="button" disabled=errand.busy>{t().add}</button>
            </form>
            {errand.problem()}
        </section>
    }
    .into_any()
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
