//! The fleet: each machine, and what its agents are doing.

mod joining;

use icondata_lu::{LuPencil, LuPlus, LuServer, LuTrash2, LuUnplug};
pub use joining::address_advice;
use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    Millis,
    chat::ChatFilter,
    fleet::{AgentLoad, Machine},
    ids::NodeId,
    urls::ListQuery,
};

#[cfg(feature = "ssr")]
use crate::remote::respond;
use crate::{
    list::actions::rename_dialog,
    live::Live,
    locales::{fill, t},
    remote::Problem,
    ui::{Modal, avatar, browser, empty_state, fetched, format, hint, icon, icon_button},
    urls,
};

#[server(prefix = "/ui", endpoint = "fleet", input = Json)]
async fn fetch_fleet(since: Millis) -> Result<Vec<Machine>, Problem> {
    respond(|hub, viewer| async move { hub.fleet(&viewer, since).await }).await
}

#[server(prefix = "/ui", endpoint = "revoke_node", input = Json)]
async fn revoke_node(node: NodeId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.revoke_node(&viewer, node).await }).await
}

#[server(prefix = "/ui", endpoint = "rename_node", input = Json)]
async fn rename_node(node: NodeId, name: String) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.rename_node(&viewer, node, &name).await.map(drop) }).await
}

#[server(prefix = "/ui", endpoint = "clear_node", input = Json)]
async fn clear_node(node: NodeId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.clear_node(&viewer, node).await }).await
}

#[component]
pub fn FleetPage() -> impl IntoView {
    let (live, modal) = (expect_context::<Live>(), Modal::get());
    Effect::new(|| browser::set_title(t().fleet));
    // Only the browser knows when its day began.
    let fetch = move || {
        live.list.track();
        fetch_fleet(browser::start_of_day())
    };
    let cards = |machines: Vec<Machine>| match machines.is_empty() {
        true => empty_state(t().no_machines, t().no_machine_hint, None),
        false => machines.into_iter().map(card).collect_view().into_any(),
    };
    view! {
        <main class="page">
            <div class="column">
                <header>
                    <h1>{t().fleet}</h1>
                    <button class="button primary" on:click=move |_| joining::open(modal)>{icon(LuPlus)}{t().add_machine}</button>
                </header>
                {fetched(fetch, cards)}
            </div>
        </main>
    }
    .into_any()
}

fn card(Machine { node, agents }: Machine) -> AnyView {
    let (modal, id, question) = (Modal::get(), node.id, fill(t().revoke_machine_question, &node.name));
    let revoke = move |_| modal.confirm(t().revoke_machine, question.clone(), t().revoke, move || revoke_node(id));
    let clear_question = fill(t().clear_machine_question, &node.name);
    let clear = move |_| modal.confirm(t().clear_machine, clear_question.clone(), t().remove, move || clear_node(id));
    let old_name = node.name.clone();
    let rename = move |_| rename_dialog(modal, old_name.clone(), move |name| rename_node(id, name));
    let (state, name) = match node.online {
        true => ("ready", t().online),
        false => ("offline", if node.revoked { t().revoked } else { t().offline }),
    };
    let table = (!agents.is_empty()).then(|| {
        let heads = [t().agent, t().status_running, t().fleet_waiting, t().fleet_queued, t().fleet_today];
        view! {
            <table class="loads">
                <thead><tr>{heads.map(|head| view! { <th scope="col">{head}</th> })}</tr></thead>
                <tbody>{agents.into_iter().map(row).collect_view()}</tbody>
            </table>
        }
    });
    view! {
        <section class="card machine" aria-label=node.name.clone()>
            <header>
                {icon(LuServer)}
                <h2>{node.name.clone()}</h2>
                <span class="badge" data-status=state>{name}</span>
                <small>{node.local.then_some(t().hubs_machine)}" "{(!node.own).then_some(node.owner)}</small>
                <span class="actions">
                    {node.own.then(|| icon_button(LuPencil, t().rename, rename))}
                    {(!node.local && !node.revoked).then(|| icon_button(LuUnplug, t().revoke_machine, revoke))}
                    {node.revoked.then(|| icon_button(LuTrash2, t().clear_machine, clear))}
                </span>
            </header>
            {(!node.online && !node.revoked).then(|| hint(t().offline_hint))}
            {table}
        </section>
    }
    .into_any()
}

fn row(AgentLoad { id, name, runtime, running, waiting, queued, queue_needs_you, spend }: AgentLoad) -> AnyView {
    let chats = ListQuery { filter: ChatFilter { agent: Some(id), ..ChatFilter::default() }, ..ListQuery::default() };
    let count = |count: u64| view! { <td class:none={count == 0}>{count}</td> };
    let tokens = spend.usage.total();
    let spent = spend
        .cost_usd
        .map_or_else(|| if tokens > 0 { fill(t().tokens, format::count(tokens)) } else { "—".into() }, format::dollars);
    view! {
        <tr>
            <th scope="row"><a href=urls().beside_list("/", &chats)>{avatar(runtime)}{name}</a></th>
            {[running, waiting + u64::from(queue_needs_you), queued].map(count)}
            <td class:none={tokens == 0} title=t().cost_hint>{spent}</td>
        </tr>
    }
    .into_any()
}
