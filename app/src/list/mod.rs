//! The list of chats, beside whichever chat is open.

pub mod actions;
mod filters;
pub mod rows;

use icondata_lu::{LuBellRing, LuPlus, LuTriangleAlert};
use leptos::{prelude::*, server_fn::codec::Json};
use leptos_router::{components::Outlet, hooks::use_query_map};
use model::{
    agent::IndexStatus,
    chat::{ChatFilter, Page, SearchHit, Status},
    ids::AgentId,
    urls::ListQuery,
};
use serde::{Deserialize, Serialize};

use crate::{
    live::Live,
    locales::{fill, plural, t},
    remote::Problem,
    ui::{browser, empty_state, icon, load},
    urls,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListData {
    /// Without a search, the hits have no snippet.
    page: Page<SearchHit>,
    total: Option<u64>,
    /// Of all chats, whatever the filters.
    waiting: u64,
    /// The agents whose queues need the viewer, with their names.
    queues: Vec<(AgentId, String)>,
    /// The agents whose widgets have spent their budgets, with their names.
    widgets: Vec<(AgentId, String)>,
    status: IndexStatus,
}

#[server(prefix = "/ui", endpoint = "list", input = Json)]
async fn fetch_list(query: ListQuery) -> Result<ListData, Problem> {
    const ROWS: u64 = 50;
    crate::remote::respond(|hub, viewer| async move {
        let cursor = query.page_cursor();
        let status = hub.status(&viewer).await?;
        let widgets = hub.widgets_out_of_budget(&viewer).await?;
        let needing = ChatFilter { status: Some(Status::Waiting), ..query.cleared().filter };
        let waiting = hub.chats(&viewer, &needing, None, 1).await?.total;
        let queues = hub.queues_in_need(&viewer);
        if let Some(words) = &query.search {
            return Ok(ListData {
                page: hub.search(&viewer, words, &query.filter, cursor, ROWS).await?,
                total: None,
                waiting,
                queues,
                widgets,
                status,
            });
        }
        let chats = hub.chats(&viewer, &query.filter, cursor, ROWS).await?;
        Ok(ListData {
            page: Page { items: chats.items, next_cursor: chats.next_cursor }.map(unmarked),
            total: Some(chats.total),
            queues,
            widgets,
            waiting,
            status,
        })
    })
    .await
}

fn unmarked(chat: model::chat::Chat) -> SearchHit {
    SearchHit { chat_id: chat.id, entry_id: None, snippet: String::new(), marks: Vec::new(), chat }
}

/// A page that was opened offline lists the chats that can be read there.
async fn list_or_kept(query: ListQuery) -> Result<ListData, Problem> {
    let kept = crate::is_blank_page().then(|| {
        let page = Page::whole(crate::offline::chats::matching(&query)).map(unmarked);
        ListData {
            page,
            total: None,
            waiting: 0,
            queues: Vec::new(),
            widgets: Vec::new(),
            status: IndexStatus::default(),
        }
    });
    crate::offline::or_kept(fetch_list(query), kept).await
}

/// The filters live in the URL, and stay there while chats are opened.
pub fn use_list_query() -> Memo<ListQuery> {
    let parameters = use_query_map();
    Memo::new(move |_| parameters.with(|parameters| ListQuery::parse(|name| parameters.get(name))))
}

#[component]
pub fn ListLayout() -> impl IntoView {
    let (live, query, path) = (expect_context::<Live>(), use_list_query(), crate::use_path());
    // Another page, search or filter is another list, though it is drawn in the same element.
    let to_top = || browser::find(".list-rows").map(|rows| rows.set_scroll_top(0));
    Effect::watch(move || query.get(), move |_, _, _| to_top(), false);
    view! {
        <aside class="list" aria-label=t().chats>
            <div class="list-head">
                {filters::search_box(query)}
                <a class="button primary square" href=move || urls().beside_list("/new", &query.read()) aria-label=t().new_chat title=t().new_chat>
                    {icon(LuPlus)}
                </a>
                {filters::selects(query)}
            </div>
            {load(move || query.get(), list_or_kept, move || live.list.track(), move |data| body(data, query, path))}
        </aside>
        <main class="pane">
            <Outlet />
        </main>
    }
    .into_any()
}

fn body(data: RwSignal<ListData>, query: Memo<ListQuery>, path: Memo<String>) -> AnyView {
    let page_link = move |page: ListQuery, label: &'static str| {
        view! { <a href=urls().beside_list(&path.read(), &page)>{label}</a> }
    };
    let page_links = move || {
        let query = query.get();
        let previous = query.previous_page();
        let first =
            previous.clone().filter(|page| page.cursor.is_some()).map(|page| ListQuery { cursor: None, ..page });
        let next = data.read().page.next_cursor.as_ref().map(|cursor| query.next_page(cursor));
        [(first, t().first_page), (previous, t().previous_page), (next, t().next_page)]
            .map(|(page, label)| page.map(|page| page_link(page, label)))
    };
    let spent_widget = |(agent, name): (AgentId, String)| {
        let href = urls().path(&format!("/agents/{agent}"));
        view! { <a class="list-note" href=href>{icon(LuBellRing)}{fill(t().widget_needs_you, name)}</a> }
    };
    let (selected, shown) =
        (RwSignal::default(), Memo::new(move |_| data.read().page.items.iter().map(|hit| hit.chat.clone()).collect()));
    let needs_you = move || {
        let (count, filter) =
            (data.read().waiting, ChatFilter { status: Some(Status::Waiting), ..query.read().cleared().filter });
        let href = urls().beside_list(&path.read(), &ListQuery { filter, ..ListQuery::default() });
        let is_shown = count > 0 && query.read().filter.status != Some(Status::Waiting);
        is_shown
            .then(|| view! { <a class="list-note" href=href>{icon(LuBellRing)}{plural(t().waiting_count, count)}</a> })
    };
    let stuck_queue = move |(agent, name): (AgentId, String)| {
        let href = urls().queue(agent, &path.read(), &query.read());
        view! { <a class="list-note" href=href>{icon(LuBellRing)}{fill(t().queue_needs_you, name)}</a> }
    };
    let empty = move || {
        let data = data.read();
        let (query, link) =
            (query.get(), |label, path| Some((label, urls().beside_list(path, &query.read().cleared()))));
        (data.page.items.is_empty() && !data.status.indexing).then(|| match query == query.cleared() {
            true if data.total.is_none() => empty_state(t().offline, t().nothing_kept, None),
            true if query.is_private() => {
                empty_state(t().no_private_chats, t().no_private_chats_hint, link(t().new_chat, "/new"))
            }
            true => empty_state(t().no_chats, t().no_chats_hint, link(t().new_chat, "/new")),
            false
                if query
                    == (ListQuery {
                        filter: ChatFilter { agent: query.filter.agent, ..query.cleared().filter },
                        ..ListQuery::default()
                    }) =>
            {
                empty_state(t().no_chats, t().agent_has_no_chats, link(t().clear_filters, "/"))
            }
            false => empty_state(t().no_matches, t().no_matches_hint, link(t().clear_filters, "/")),
        })
    };
    view! {
        {move || progress(&data.read().status)}
        {needs_you}
        {move || data.read().queues.clone().into_iter().map(stuck_queue).collect_view()}
        {move || data.read().widgets.clone().into_iter().map(spent_widget).collect_view()}
        {actions::selection_bar(shown, selected)}
        <div class="list-rows">
            {rows::rows(Signal::derive(move || data.read().page.items.clone()), selected, query, path)}
            {empty}
        </div>
        <div class="list-foot">
            <span>{move || data.read().total.map(|total| plural(t().chat_count, total))}</span>
            {page_links}
        </div>
    }
    .into_any()
}

fn progress(status: &IndexStatus) -> Option<AnyView> {
    if status.indexing {
        let label = match (status.read, status.total) {
            (_, 0) => t().looking_for_history.to_owned(),
            (read, total) if read == total => t().indexing_search.to_owned(),
            (read, total) => fill(&fill(t().indexing, read), total),
        };
        return Some(view! { <label class="list-note">{label}<progress max=status.total.max(1) value=status.read></progress></label> }.into_any());
    }
    let label = plural(t().unread_count, status.unread.len() as u64);
    (!status.unread.is_empty()).then(|| {
        view! { <a class="list-note" href=urls().path("/agents#unread")>{icon(LuTriangleAlert)}{label}</a> }.into_any()
    })
}
