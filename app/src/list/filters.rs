//! The search box and the filters. Before hydration they are an ordinary form.

use std::{collections::BTreeMap, time::Duration};

use icondata_lu::LuSearch;
use leptos::{html, prelude::*, server_fn::codec::Json, task::spawn_local};
use leptos_router::{NavigateOptions, hooks::use_navigate};
use model::{agent::AgentName, chat::Status, label::joined, urls::ListQuery};
use serde::{Deserialize, Serialize};

use crate::{
    live::Live,
    locales::{fill, t},
    remote::Problem,
    ui::{icon, load, status_name},
    urls,
};

const TYPING_PAUSE: Duration = Duration::from_millis(150);

/// Values with their labels.
type Choices = Vec<(String, String)>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Offered {
    /// Each with the name of its machine, if there are several.
    agents: Vec<(AgentName, Option<String>)>,
    projects: Choices,
    has_older_projects: bool,
}

/// It is part of the first page and follows every change of the list, so it has only the recent projects.
#[server(prefix = "/ui", endpoint = "filter_choices", input = Json)]
async fn filter_choices() -> Result<Offered, Problem> {
    const RECENT_PROJECTS: usize = 200;
    crate::remote::respond(|hub, viewer| async move {
        let mut projects = project_choices(&hub.projects(&viewer).await?);
        let has_older_projects = projects.len() > RECENT_PROJECTS;
        projects.truncate(RECENT_PROJECTS);
        Ok(Offered { agents: hub.agents_with_machines(&viewer).await?, projects, has_older_projects })
    })
    .await
}

#[server(prefix = "/ui", endpoint = "all_projects", input = Json)]
async fn all_projects() -> Result<Choices, Problem> {
    crate::remote::respond(|hub, viewer| async move { Ok(project_choices(&hub.projects(&viewer).await?)) }).await
}

/// By label: the recent projects, and in the browser the older ones too.
fn use_projects(offered: RwSignal<Offered>) -> Memo<Choices> {
    let all = RwSignal::new(Choices::new());
    let has_older = Memo::new(move |_| offered.read().has_older_projects);
    Effect::new(move || {
        if has_older.get() {
            spawn_local(async move { _ = all_projects().await.map(|projects| all.try_set(projects)) });
        }
    });
    Memo::new(move |_| {
        let by_folder: BTreeMap<_, _> = all.get().into_iter().chain(offered.get().projects).collect();
        let mut projects = Choices::from_iter(by_folder);
        projects.sort_by(|a, b| a.1.cmp(&b.1));
        projects
    })
}

/// Sets one parameter of the list, and goes back to its first page.
fn use_setter(query: Memo<ListQuery>) -> Callback<(&'static str, String)> {
    let (navigate, path) = (use_navigate(), crate::use_path());
    Callback::new(move |(name, value): (&'static str, String)| {
        let current = query.get_untracked();
        let get = |wanted: &str| if wanted == name { Some(value.clone()) } else { current.get(wanted) };
        let next = ListQuery { cursor: None, ..ListQuery::parse(get) };
        let replace = name == "q" && current.search.is_some();
        navigate(
            &urls().beside_list(&path.read_untracked(), &next),
            NavigateOptions { replace, scroll: false, ..crate::to_whole_path() },
        );
    })
}

pub fn search_box(query: Memo<ListQuery>) -> AnyView {
    let (set, input, timer) =
        (use_setter(query), NodeRef::<html::Input>::new(), StoredValue::new(None::<TimeoutHandle>));
    let search = move || _ = input.try_get_untracked().flatten().map(|input| set.run(("q", input.value())));
    let on_input = move |_| {
        timer.get_value().inspect(TimeoutHandle::clear);
        timer.set_value(set_timeout_with_handle(search, TYPING_PAUSE).ok());
    };
    // The field follows the URL only when something else changed that, so it never overwrites typing.
    Effect::new(move |ran: Option<()>| {
        let words = query.read().search.clone().unwrap_or_default();
        let Some(input) = input.get_untracked() else { return };
        if ran.is_none() && input.value() != words {
            search();
        } else if document().active_element().is_none_or(|active| active != **input) {
            input.set_value(&words);
        }
    });
    view! {
        <form id="filters" class="search" role="search" action=urls().path("/") on:submit=move |event| { event.prevent_default(); search(); }>
            {icon(LuSearch)}
            <input
                node_ref=input
                type="search"
                name="q"
                value=query.read_untracked().search.clone()
                placeholder=t().search_chats
                aria-label=t().search_chats
                autocomplete="off"
                on:input=on_input
            />
        </form>
    }
    .into_any()
}

pub fn selects(query: Memo<ListQuery>) -> AnyView {
    let (live, set) = (expect_context::<Live>(), use_setter(query));
    let select = move |name: &'static str, label: &'static str, all: &'static str, choices: Memo<Choices>| {
        let chosen = Memo::new(move |_| query.read().get(name).unwrap_or_default());
        let option = move |(value, text): (String, String)| {
            let is_chosen = Signal::derive({
                let value = value.clone();
                move || *chosen.read() == value
            });
            view! { <option value=value selected=is_chosen prop:selected=is_chosen>{text}</option> }
        };
        let options = move || [(String::new(), all.to_owned())].into_iter().chain(choices.get());
        view! {
            <select name=name form="filters" aria-label=label class:set=move || !chosen.read().is_empty() on:change=move |event| set.run((name, event_target_value(&event)))>
                <For each=options key=Clone::clone children=option />
            </select>
        }
        .into_any()
    };
    let draw = move |offered: RwSignal<Offered>| {
        let agents = Memo::new(move |_| {
            let choice = |(agent, machine): &(AgentName, Option<String>)| {
                let mut name = if agent.removed { fill(t().removed_agent, &agent.name) } else { agent.name.clone() };
                if let Some(machine) = machine {
                    name = format!("{name} · {machine}");
                }
                (agent.id.to_string(), name)
            };
            offered.read().agents.iter().map(choice).collect()
        });
        let labels = Memo::new(move |_| {
            let labels = joined(offered.get().agents.into_iter().flat_map(|(agent, _)| agent.labels));
            labels.into_iter().map(|label| (label.look.name.clone(), label.look.name)).collect::<Vec<_>>()
        });
        let has_labels = Memo::new(move |_| !labels.read().is_empty());
        let projects = use_projects(offered);
        let states = Memo::new(|_| {
            let states = [Status::Waiting, Status::Running, Status::Failed, Status::Idle]
                .map(|it| (it.as_str(), status_name(it)));
            states
                .into_iter()
                .chain([("unread", t().unread_chats), ("archived", t().archived), ("guests", t().guest_chats)])
                .map(|(value, text)| (value.into(), text.into()))
                .collect()
        });
        view! {
            {select("agent", t().agent, t().all_agents, agents)}
            {select("project", t().project, t().all_projects, projects)}
            {select("status", t().state, t().any_state, states)}
            {move || has_labels.get().then(|| select("label", t().label, t().any_label, labels))}
        }
        .into_any()
    };
    view! { <div class="filters">{load(|| (), |()| filter_choices(), move || live.list.track(), draw)}</div> }
        .into_any()
}

/// Each is labelled by its name, with the end of the path where two projects share one.
#[cfg(feature = "ssr")]
fn project_choices(folders: &[String]) -> Choices {
    use model::text::folder_name;
    const PATH_CHARS: usize = 44;

    let mut namesakes = std::collections::HashMap::<&str, usize>::new();
    for folder in folders {
        *namesakes.entry(folder_name(folder)).or_default() += 1;
    }
    let label = |folder: &str| match folder_name(folder) {
        name if namesakes[name] == 1 => name.to_owned(),
        name => match folder.char_indices().rev().nth(PATH_CHARS) {
            Some((start, _)) => format!("{name} (…{})", &folder[start..]),
            None => format!("{name} ({folder})"),
        },
    };
    folders.iter().map(|folder| (folder.clone(), label(folder))).collect()
}
