//! The question before an agent is removed.

use leptos::prelude::*;
use model::{agent::Agent, ids::AgentId};

use super::remote;
use crate::{
    locales::{fill, plural, t},
    ui::{Errand, Modal, button, fetched, hint},
};

/// The agent is fetched again, since its queue and tasks may have changed since the page was drawn.
pub fn open(modal: Modal, id: AgentId) {
    modal.show(t().remove_agent, move || {
        fetched(remote::fetch_agents, move |agents: Vec<Agent>| {
            agents.iter().find(|agent| agent.id == id).map(|agent| question(modal, agent)).into_any()
        })
    });
}

fn question(modal: Modal, agent: &Agent) -> AnyView {
    let words = t();
    let counts = [
        (words.queued_prompts_that_go, agent.belongings.queued_prompts),
        (words.tasks_that_go, agent.belongings.tasks),
        (words.bots_that_go, agent.belongings.bots),
        (words.servers_that_go, agent.mcp_server_names.len() as u64),
        (words.skills_that_go, agent.belongings.skills),
    ];
    let counts = counts.into_iter().filter(|(_, count)| *count > 0);
    let items: Vec<_> = counts.map(|(forms, count)| view! { <li>{plural(forms, count)}</li> }).collect();
    let list = (!items.is_empty()).then(|| view! { {hint(words.also_goes)}<ul class="items">{items}</ul> });
    let errand = Errand::default();
    let id = agent.id;
    let go =
        button("button danger", t().remove_agent, errand, move || modal.close_after(errand, remote::remove_agent(id)));
    view! { {hint(fill(t().remove_agent_question, &agent.name))} {list} {modal.footer(errand, go)} }.into_any()
}
