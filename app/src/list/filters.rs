//! The search box and the filters. Before hydration they are an ordinary form.

use std::time::Duration;

use icondata_lu::LuSearch;
use leptos::{html, prelude::*, server_fn::codec::Json};
use leptos_router::{NavigateOptions, hooks::use_navigate};
use model::{agent::AgentName, chat::Status, label::joined, urls::ListQuery};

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

#[server(prefix = "/ui", endpoint = "filter_choices", input = Json)]
async fn filter_choices() -> Result<(Vec<AgentName>, Choices), Problem> {
    crate::remote::respond(|hub, viewer| async move {
        Ok((hub.agent_names(&viewer).await?, project_choices(&hub.projects(&viewer).await?)))
    })
    .await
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
    let draw = move |choices: RwSignal<(Vec<AgentName>, Choices)>| {
        let agents = Memo::new(move |_| {
            let name = |agent: &AgentName| {
                if agent.removed { fill(t().removed_agent, &agent.name) } else { agent.name.clone() }
            };
            choices.read().0.iter().map(|agent| (agent.id.to_string(), name(agent))).collect()
        });
        let labels = Memo::new(move |_| {
            let labels = joined(choices.get().0.into_iter().flat_map(|agent| agent.labels));
            labels.into_iter().map(|label| (label.look.name.clone(), label.look.name)).collect::<Vec<_>>()
        });
        let has_labels = Memo::new(move |_| !labels.read().is_empty());
        let projects = Memo::new(move |_| choices.read().1.clone());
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

/// By name, with the end of the path where two projects share one.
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
    let mut choices: Vec<_> = folders.iter().map(|folder| (folder.clone(), label(folder))).collect();
    choices.sort_by(|a, b| a.1.cmp(&b.1));
    choices
}
