//! Starting a chat: an agent, a folder, and the first message.

use icondata_lu::{LuArrowLeft, LuFolder};
use leptos::{html, prelude::*, server_fn::codec::Json};
use leptos_router::hooks::use_navigate;
use model::{
    agent::{Agent, Readiness},
    chat::{Chat, NewChat},
    ids::{AgentId, ChatId},
    urls::ListQuery,
};
use serde::{Deserialize, Serialize};

use crate::{
    agents::readiness,
    chat::composer::{Composer, Draft},
    list::use_list_query,
    live::Live,
    locales::t,
    remote::Problem,
    ui::{avatar, browser, empty_state, icon, load},
    urls,
};

const PLACE_KEY: &str = "multiagent draft place";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    agents: Vec<Agent>,
    projects: Vec<String>,
    /// Its agent and folder are offered first. A folder that is gone is left out.
    latest: Option<Chat>,
}

#[server(prefix = "/ui", endpoint = "new_chat_choices", input = Json)]
async fn new_chat_choices() -> Result<Choices, Problem> {
    crate::remote::respond(|hub, viewer| async move {
        let mut latest = hub.chats(&viewer, &Default::default(), None, 1).await?.items.pop();
        if let Some(chat) = &mut latest {
            chat.folder = hub.resolve_folder(&viewer, chat.agent_id, chat.folder.take()).await.ok();
        }
        Ok(Choices { agents: hub.agents(&viewer).await?, projects: hub.projects(&viewer).await?, latest })
    })
    .await
}

#[server(prefix = "/ui", endpoint = "start_chat", input = Json)]
async fn start_chat(chat: NewChat) -> Result<ChatId, Problem> {
    crate::remote::respond(|hub, viewer| async move { Ok(hub.start_chat(&viewer, chat).await?.id) }).await
}

#[component]
pub fn NewChatPage() -> impl IntoView {
    let (live, query) = (expect_context::<Live>(), use_list_query());
    Effect::new(|| browser::set_title(t().chats));
    let draw = move |choices: RwSignal<Choices>| {
        let has_agents = Memo::new(move |_| !choices.read().agents.is_empty());
        let none = || empty_state(t().no_agents, t().no_agents_hint, Some((t().add_agent, urls().path("/agents"))));
        (move || if has_agents.get() { untrack(|| form(choices, query)) } else { none() }).into_any()
    };
    view! {
        <div class="start">
            <a class="button quiet back" href=move || urls().beside_list("/", &query.read())>{icon(LuArrowLeft)}{t().chats}</a>
            {load(|| (), |()| new_chat_choices(), move || live.agents.track(), draw)}
        </div>
    }
    .into_any()
}

fn form(choices: RwSignal<Choices>, query: Memo<ListQuery>) -> AnyView {
    let (Choices { agents, latest, .. }, filter) = (choices.get(), query.get().filter);
    let ready = agents.iter().find(|agent| agent.readiness == Readiness::Ready).unwrap_or(&agents[0]);
    let wanted = filter.agent.or(latest.as_ref().map(|chat| chat.agent_id));
    let first = agents.iter().find(|agent| Some(agent.id) == wanted).unwrap_or(ready);
    let first_folder = filter.project.or(first.folder.clone()).or(latest.and_then(|chat| chat.folder));
    let (chosen, folder) = (RwSignal::new(first.id), NodeRef::<html::Input>::new());
    // A draft belongs with its agent and folder: sent elsewhere, it would run in the wrong place.
    let remember = move || {
        let typed = folder.get_untracked().map(|input| input.value()).unwrap_or_default();
        browser::store(PLACE_KEY, &format!("{} {typed}", chosen.get_untracked()));
    };
    let is_asked_for = filter.agent.is_some() || query.read().filter.project.is_some();
    Effect::new(move |_| {
        let input = folder.get().filter(|input| !is_asked_for && input.value() == input.default_value())?;
        let place = browser::stored(PLACE_KEY)?;
        let (id, typed) = place.split_once(' ')?;
        chosen.set(choices.read_untracked().agents.iter().find(|agent| agent.id.to_string() == id)?.id);
        input.set_value(typed);
        Some(())
    });
    let agent = move |id: AgentId| choices.read().agents.iter().find(|agent| agent.id == id).cloned();
    let choice = move |Agent { id, name, runtime, folder: home, .. }| {
        let choose = move |_| {
            chosen.set(id);
            if let Some((input, home)) = folder.get_untracked().zip(home.as_ref()) {
                input.set_value(home);
            }
            remember();
        };
        view! {
            <label class="choice">
                <input type="radio" form="composer" name="agent_id" value=id.to_string() checked=id == chosen.get_untracked() prop:checked=move || chosen.get() == id on:change=choose />
                {avatar(runtime)}
                <span>{name}</span>
            </label>
        }
    };
    let (draft, navigate) = (Draft::new("new".into()), StoredValue::new(use_navigate()));
    let send = Callback::new(move |form: web_sys::HtmlFormElement| {
        let agent_id = browser::value_of(&form, "agent_id").parse().unwrap_or(chosen.get_untracked());
        let folder = Some(browser::value_of(&form, "folder"));
        draft.send(move |text, request| async move {
            let chat =
                start_chat(NewChat { agent_id, text, folder, model: None, request_id: Some(request), private: None })
                    .await?;
            browser::store(PLACE_KEY, "");
            navigate.try_with_value(|navigate| {
                navigate(&urls().chat(chat, &ListQuery::default(), None), Default::default())
            });
            Ok(())
        });
    });
    view! {
        <h1>{t().new_chat_heading}</h1>
        <div class="choices" role="radiogroup" aria-label=t().agent>
            <For each=move || choices.get().agents key=|agent| agent.id children=choice />
        </div>
        {move || agent(chosen.get()).map(|agent| readiness(&agent))}
        <label class="folder">
            {icon(LuFolder)}
            <span>{t().folder}</span>
            <input node_ref=folder form="composer" name="folder" list="projects" on:input=move |_| remember() value=first_folder placeholder=t().folder_hint autocomplete="off" autocapitalize="off" spellcheck="false" />
        </label>
        <datalist id="projects">
            {move || choices.get().projects.into_iter().map(|project| view! { <option value=project></option> }).collect_view()}
        </datalist>
        <Composer draft action=urls().path("/forms/chats") send />
    }
    .into_any()
}
