//! The form that creates or edits an agent, and its short version for a machine that has none.

use leptos::prelude::*;
use model::agent::{Agent, AgentPatch, Node, Permissions, Runtime};
use web_sys::{HtmlFormElement, SubmitEvent};

use super::{
    grants,
    provider::{self, ProviderFields},
    remote,
};
use crate::{
    locales::t,
    remote::Problem,
    ui::{Errand, Modal, browser, fetched, hint, labelled, options, text_field},
    urls,
};

pub fn first_agent() -> AnyView {
    let (errand, fields) = (Errand::default(), ProviderFields::new(None));
    let save = move |event: SubmitEvent| {
        let saving = save(&browser::submitted(&event), None, Runtime::Builtin, fields);
        errand.run(async move { saving.await.map(drop) });
    };
    view! {
        <h1>{t().first_agent}</h1>
        {hint(t().first_agent_hint)}
        <form class="stack" method="dialog" on:submit=save>
            <input type="hidden" name="name" value=t().first_agent_name />
            {machine_field(fields)}
            {fields.view(None, errand)}
            {errand.problem()}
            <div class="actions">{save_button(errand, fields, t().create_agent)}<a class="button quiet" href=urls().path("/agents")>{t().other_agents}</a></div>
        </form>
    }
    .into_any()
}

pub fn open(modal: Modal, agent: Option<Agent>) {
    modal.show(if agent.is_some() { t().edit_agent } else { t().new_agent }, move || form(modal, agent.clone()));
}

fn form(modal: Modal, agent: Option<Agent>) -> AnyView {
    let (errand, fields, id) =
        (Errand::default(), ProviderFields::new(agent.as_ref()), agent.as_ref().map(|agent| agent.id));
    let runtime = RwSignal::new(agent.as_ref().map_or(Runtime::Builtin, |agent| agent.runtime));
    let submit = move |event: SubmitEvent| {
        let saving = save(&browser::submitted(&event), id, runtime.get_untracked(), fields);
        errand.run(async move { saving.await.map(|is_saved| _ = is_saved.then(|| modal.close())) });
    };
    let runtimes = Runtime::ALL.iter().map(|it| (it.as_str().to_owned(), runtime_name(*it).to_owned())).collect();
    let choose_runtime = move |event| {
        runtime.set(event_target_value(&event).parse().unwrap_or(Runtime::Builtin));
        fields.verdict.set(None);
    };
    let permissions = vec![
        (Permissions::Ask.as_str().into(), t().asks_first.into()),
        (Permissions::Allow.as_str().into(), t().never_asks.into()),
    ];
    let permissions = options(permissions, agent.as_ref().map_or("", |agent| agent.permissions.as_str()));
    let (name, folder, instructions, variables) =
        agent.clone().map(|it| (it.name, it.folder, it.instructions, it.env_names)).unwrap_or_default();
    let variable = |name: String| view! { <label class="option"><input type="checkbox" name="unset" value=name.clone() /><span>{t().remove}" "<code>{name.clone()}</code></span></label> };
    let granted = agent.as_ref().map(|agent| agent.grants.clone()).unwrap_or_default();
    let by_runtime = move || match runtime.get() {
        Runtime::Builtin => untrack(|| fields.view(agent.as_ref(), errand)),
        runtime => {
            let command = agent
                .as_ref()
                .and_then(|agent| agent.command.as_ref())
                .map(|words| words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "));
            let example = if runtime == Runtime::Acp { t().acp_command_hint } else { t().usual_command };
            let model = text_field(
                t().default_model,
                "model",
                agent.as_ref().and_then(|agent| agent.model.clone()),
                t().automatic,
            );
            view! { {text_field(t().command, "command", command, example)} {model} }.into_any()
        }
    };
    view! {
        <form class="stack" on:submit=submit>
            {labelled(t().name, view! { <input name="name" value=name required autofocus autocomplete="off" /> }.into_any())}
            {id.is_none().then(|| machine_field(fields))}
            {id.is_none().then(|| labelled(t().runtime, view! { <select on:change=choose_runtime>{options(runtimes, Runtime::Builtin.as_str())}</select> }.into_any()))}
            {by_runtime}
            {text_field(t().folder, "folder", folder, t().agent_folder_hint)}
            {labelled(t().instructions, view! { <textarea name="instructions" rows="3" prop:value=instructions.unwrap_or_default()></textarea> }.into_any())}
            {labelled(t().permissions, view! { <select name="permissions">{permissions}</select> }.into_any())}
            {labelled(t().variables, view! { <textarea name="variables" rows="2" placeholder=t().variables_hint autocapitalize="off" spellcheck="false"></textarea> }.into_any())}
            {variables.into_iter().map(variable).collect_view()}
            {move || grants::fields(runtime.get(), &granted)}
            {modal.footer(errand, save_button(errand, fields, t().save))}
        </form>
    }
    .into_any()
}

/// Shown only to someone who has several.
fn machine_field(fields: ProviderFields) -> AnyView {
    fetched(remote::own_machines, move |machines: Vec<Node>| {
        fields.node.set_value(machines.first().map(|first| first.id));
        let choose = move |event| fields.node.set_value(event_target_value(&event).parse().ok());
        let all: Vec<_> = machines.into_iter().map(|node| (node.id.to_string(), node.name)).collect();
        let select =
            |all| labelled(t().machine, view! { <select on:change=choose>{options(all, "")}</select> }.into_any());
        (all.len() > 1).then(|| select(all)).into_any()
    })
}

fn save_button(errand: Errand, fields: ProviderFields, label: &'static str) -> AnyView {
    let label = move || if matches!(*fields.verdict.read(), Some(Err(_))) { t().save_anyway } else { label };
    view! { <button class="button primary" disabled=errand.busy>{label}</button> }.into_any()
}

/// Gives false if a test came first and failed. Asked again, it saves all the same.
fn save(
    form: &HtmlFormElement,
    id: Option<model::ids::AgentId>,
    runtime: Runtime,
    fields: ProviderFields,
) -> impl Future<Output = Result<bool, Problem>> + use<> {
    let value = |name| browser::value_of(form, name);
    let mut patch = AgentPatch {
        name: Some(value("name")),
        folder: Some(value("folder")),
        instructions: Some(value("instructions")),
        model: Some(value("model")),
        permissions: value("permissions").parse().ok(),
        env: browser::values_of(form, "unset").into_iter().map(|name| (name, None)).collect(),
        provider: (runtime == Runtime::Builtin).then(|| provider::read(form)),
        grants: Some(grants::read(form)),
        ..AgentPatch::default()
    };
    let (command, variables, node) = (value("command"), value("variables"), fields.node.get_value());
    let is_untested = fields.is_changed.get_untracked() && fields.verdict.read_untracked().is_none();
    async move {
        if let Some(provider) = patch.provider.clone() {
            if is_untested && !fields.test(provider).await? {
                return Ok(false);
            }
            patch.model = fields.model();
        }
        remote::save_agent(id, node, runtime, patch, command, variables).await.map(|()| true)
    }
}

pub fn runtime_name(runtime: Runtime) -> &'static str {
    match runtime {
        Runtime::Builtin => t().builtin_runtime,
        Runtime::Acp => t().acp_runtime,
        other => other.product_name(),
    }
}

fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:@+,".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
