//! Starting a chat: an agent, a folder, and the first message.

use icondata_lu::{LuArrowLeft, LuFolder, LuGitBranch, LuInfo, LuLock};
use leptos::{html, prelude::*, server_fn::codec::Json};
use leptos_router::hooks::use_navigate;
use model::{
    agent::{Agent, Readiness, Runtime},
    chat::{Chat, NewChat, NewPrompt},
    choice::{self, ChoicePatch},
    ids::{AgentId, ChatId},
    urls::ListQuery,
};
use serde::{Deserialize, Serialize};

use crate::{
    agents::{name_among, readiness},
    composer::{Composer, Draft, Picker},
    list::use_list_query,
    live::Live,
    locales::{fill, t},
    remote::Problem,
    ui::{avatar, browser, empty_state, icon, load},
    urls,
};

/// Each holds the draft's agent and folder, with a space between.
const PLACE_KEY: &str = "multiagent draft place";
const PRIVATE_PLACE_KEY: &str = "multiagent draft place private";
const WORKTREE_KEY: &str = "multiagent draft worktree";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    agents: Vec<Agent>,
    projects: Vec<String>,
    /// Its agent and folder are offered first. A folder that is gone is left out.
    latest: Option<Chat>,
    has_machine: bool,
    allows_private: bool,
}

#[server(prefix = "/ui", endpoint = "new_chat_choices", input = Json)]
async fn new_chat_choices() -> Result<Choices, Problem> {
    crate::remote::respond(|hub, viewer| async move {
        let mut latest = hub.chats(&viewer, &Default::default(), None, 1).await?.items.pop();
        if let Some(chat) = &mut latest {
            chat.folder = hub.resolve_folder(&viewer, chat.agent_id, chat.folder.take()).await.ok();
        }
        let mut agents = hub.agents(&viewer).await?;
        agents.retain(|agent| agent.access >= model::sharing::Access::Prompt);
        let has_machine = hub.nodes(&viewer).await?.iter().any(|node| node.own && node.online);
        let allows_private = hub.team().await?.private_chats;
        Ok(Choices { agents, projects: hub.projects(&viewer).await?, latest, has_machine, allows_private })
    })
    .await
}

#[server(prefix = "/ui", endpoint = "start_chat", input = Json)]
pub async fn start_chat(chat: NewChat) -> Result<ChatId, Problem> {
    crate::remote::respond(|hub, viewer| async move { Ok(hub.start_chat(&viewer, chat).await?.id) }).await
}

#[component]
pub fn NewChatPage() -> impl IntoView {
    let (live, query) = (expect_context::<Live>(), use_list_query());
    Effect::new(|| browser::set_title(t().chats));
    let draw = move |choices: RwSignal<Choices>| {
        let kind = Memo::new(move |_| {
            choices.with(|it| (query.read().is_private(), it.allows_private, !it.agents.is_empty(), it.has_machine))
        });
        (move || match kind.get() {
            (true, false, ..) => empty_state(t().private_off, t().private_off_hint, None),
            (private, _, true, _) => untrack(|| form(choices, query, private)),
            (.., true) => untrack(|| crate::secondary(|views| (views.first_agent)())),
            _ => empty_state(t().no_agents, t().no_machine_hint, Some((t().add_machine, urls().path("/fleet")))),
        })
        .into_any()
    };
    view! {
        <div class="start">
            <a class="button quiet back" href=move || urls().beside_list("/", &query.read())>{icon(LuArrowLeft)}{move || if query.read().is_private() { t().private } else { t().chats }}</a>
            {load(|| (), |()| new_chat_choices(), move || live.agents.track(), draw)}
        </div>
    }
    .into_any()
}

fn form(choices: RwSignal<Choices>, query: Memo<ListQuery>, private: bool) -> AnyView {
    let (Choices { agents, latest, .. }, filter) = (choices.get(), query.get().filter);
    let is_offered = move |agent: &Agent| !private || agent.no_private_chats.is_none();
    let ready =
        agents.iter().find(|agent| agent.readiness == Readiness::Ready && is_offered(agent)).unwrap_or(&agents[0]);
    let wanted = filter.agent.or(latest.as_ref().map(|chat| chat.agent_id));
    let first = agents.iter().find(|agent| Some(agent.id) == wanted && is_offered(agent)).unwrap_or(ready);
    let first_folder = latest.filter(|chat| chat.agent_id == first.id).and_then(|chat| chat.folder);
    let first_folder = filter.project.or(first.folder.clone()).or(first_folder).filter(|_| !private);
    let (chosen, folder) = (RwSignal::new(first.id), NodeRef::<html::Input>::new());
    let typed_folder = RwSignal::new(first_folder.clone());
    let draft = Draft::new(if private { "new private" } else { "new" }.into());
    let picked = draft.picked;
    let worktree = NodeRef::<html::Input>::new();
    let place_key = if private { PRIVATE_PLACE_KEY } else { PLACE_KEY };
    let place = Memo::new(move |_| (chosen.get(), typed_folder.get()));
    let offer = Picker::offer_for(place);
    let shown = Signal::derive(move || picked.read().applied_to(offer.read().defaults.clone()));
    // A draft belongs with its agent and folder: sent elsewhere, it would run in the wrong place.
    let remember = move || {
        let typed = folder.get_untracked().map(|input| input.value());
        browser::store(place_key, &format!("{} {}", chosen.get_untracked(), typed.clone().unwrap_or_default()));
        typed_folder.set(typed);
    };
    let pick = move |new| {
        draft.pick(|old| old.include(new));
        remember();
    };
    let choose = Callback::new(pick);
    let picker =
        Picker { place, has_files: !private, offer, is_hidden: false.into(), chosen: shown, last_model: None, choose };
    let is_asked_for = filter.agent.is_some() || query.read().filter.project.is_some();
    Effect::new(move |_| {
        let input = folder.get();
        if let Some(checkbox) = worktree.get().filter(|_| browser::stored(WORKTREE_KEY).is_some()) {
            checkbox.set_checked(true);
        }
        let place = browser::stored(place_key)?;
        let (id, typed) = place.split_once(' ')?;
        let is_untouched = input.as_ref().is_none_or(|input| input.value() == input.default_value());
        let kept = choices.read_untracked().agents.iter().map(|agent| agent.id).find(|agent| agent.to_string() == id);
        if let Some(agent) = kept.filter(|_| !is_asked_for && is_untouched) {
            chosen.set(agent);
            input.inspect(|input| input.set_value(typed));
            typed_folder.set((!private).then(|| typed.to_owned()));
        }
        // One agent's models and modes mean nothing to another.
        if kept != Some(chosen.get_untracked()) {
            draft.pick(|picked| *picked = ChoicePatch::default());
        }
        Some(())
    });

    let agent = move |id: AgentId| choices.read().agents.iter().find(|agent| agent.id == id).cloned();
    let choice = move |offered: Agent| {
        let (name, is_refused) = (name_among(&offered, &choices.read_untracked().agents), !is_offered(&offered));
        let Agent { id, runtime, folder: home, node_id, .. } = offered;
        let choose = move |_| {
            // A folder of one machine means nothing on another.
            let moves = untrack(|| agent(chosen.get())).is_some_and(|before| before.node_id != node_id);
            let home = home.clone().or(moves.then(String::new));
            chosen.set(id);
            draft.pick(|picked| *picked = ChoicePatch::default());
            if let Some((input, home)) = folder.get_untracked().zip(home.as_ref()) {
                input.set_value(home);
            }
            remember();
        };
        view! {
            <label class="choice">
                <input type="radio" form="composer" name="agent_id" value=id.to_string() disabled=is_refused checked=id == chosen.get_untracked() prop:checked=move || chosen.get() == id on:change=choose />
                {avatar(runtime)}
                <span>{name}</span>
            </label>
        }
    };
    let navigate = StoredValue::new(use_navigate());
    let send = Callback::new(move |form: web_sys::HtmlFormElement| {
        let agent_id = browser::value_of(&form, "agent_id").parse().unwrap_or(chosen.get_untracked());
        let folder = Some(browser::value_of(&form, "folder"));
        let worktree = !browser::value_of(&form, "worktree").is_empty();
        let choice::Choices { model, effort, mode, skill } = picked.get_untracked().0;
        draft.send(move |NewPrompt { text, attachments, request_id, .. }| async move {
            let new = NewChat {
                agent_id,
                text,
                folder,
                model,
                effort,
                skill,
                mode,
                worktree,
                attachments,
                request_id,
                private: Some(private),
            };
            let chat = start_chat(new).await?;
            browser::store(place_key, "");
            browser::store(WORKTREE_KEY, "");
            draft.pick(|picked| *picked = ChoicePatch::default());
            navigate.try_with_value(|navigate| {
                navigate(
                    &urls().chat(chat, &query.try_get_untracked().unwrap_or_default().cleared(), None),
                    crate::to_whole_path(),
                )
            });
            Ok(())
        });
    });
    let refusal =
        move || choices.read().agents.iter().filter(|_| private).find_map(|agent| agent.no_private_chats.clone());
    let has_queue =
        Memo::new(move |_| !private && agent(chosen.get()).is_some_and(|it| it.access == model::sharing::Access::Own));
    let own_folder = move || {
        agent(chosen.get()).is_some_and(|it| it.runtime == Runtime::Builtin || it.access != model::sharing::Access::Own)
    };
    let place = move || {
        view! {
            <label class="folder">
                {icon(LuFolder)}
                <span>{t().folder}</span>
                <input node_ref=folder form="composer" name="folder" list="projects" on:input=move |_| remember() value=first_folder placeholder=move || if own_folder() { t().own_folder_hint } else { t().folder_hint } autocomplete="off" autocapitalize="off" spellcheck="false" />
            </label>
            <datalist id="projects">
                {move || choices.get().projects.into_iter().map(|project| view! { <option value=project></option> }).collect_view()}
            </datalist>
        }
    };
    let last = match private {
        true => view! {
            <input type="hidden" form="composer" name="private" value="true" />
            <p class="note">{icon(LuLock)}<span>{t().private_readers}</span></p>
        }
        .into_any(),
        false => view! {
            <label class="option">
                <input node_ref=worktree type="checkbox" form="composer" name="worktree" value="true"
                    on:change=move |event| _ = browser::store(WORKTREE_KEY, if event_target_checked(&event) { "true" } else { "" }) />
                <span>{icon(LuGitBranch)}{t().use_worktree}<small>{t().use_worktree_hint}</small></span>
            </label>
        }
        .into_any(),
    };
    view! {
        <h1>{if private { t().new_private_chat } else { t().new_chat_heading }}</h1>
        <div class="choices" role="radiogroup" aria-label=t().agent>
            <For each=move || choices.get().agents key=|agent| agent.id children=choice />
        </div>
        {move || agent(chosen.get()).map(|agent| readiness(&agent))}
        {move || refusal().map(|reason| view! { <p class="note">{icon(LuInfo)}<span>{fill(t().only_builtin_is_private, reason)}</span></p> })}
        {(!private).then(place)}
        <Composer draft has_queue picker action=urls().path("/forms/chats") send />
        {last}
    }
    .into_any()
}
