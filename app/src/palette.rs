//! The box on Ctrl or Cmd+K: commands, agents and hits. With a chat, it searches that chat alone.

use std::time::Duration;

use icondata_lu as icons;
use leptos::{html, prelude::*, server_fn::codec::Json};
use model::{
    agent::AgentName,
    chat::{ChatFilter, Page, SearchHit},
    ids::ChatId,
    urls::ListQuery,
};
use wasm_bindgen::JsCast;
use web_sys::KeyboardEvent;

use crate::{
    labels,
    list::{rows, use_list_query},
    locales::{fill, t},
    remote::Problem,
    ui::{Errand, Modal, browser, button, hint, icon},
    urls,
};

const TYPING_PAUSE: Duration = Duration::from_millis(80);

/// Kept while the tab lives, so that the next hit in a chat is two keys away.
#[derive(Clone, Copy)]
struct LastWords(StoredValue<String>);

#[server(prefix = "/ui", endpoint = "find", input = Json)]
async fn find(words: String, query: ListQuery, within: Option<ChatId>) -> Result<Page<SearchHit>, Problem> {
    crate::remote::respond(|hub, viewer| async move {
        match within {
            Some(chat) => hub.search_in(&viewer, chat, &words, query.cursor.as_deref(), 50).await,
            None => hub.search(&viewer, &words, &query.filter, query.cursor.as_deref(), 20).await,
        }
    })
    .await
}

pub fn provide() {
    provide_context(LastWords(StoredValue::default()));
}

pub fn open(modal: Modal, within: Option<ChatId>) {
    modal.show(if within.is_some() { t().search_in_chat } else { t().search }, move || palette(modal, within));
}

fn palette(modal: Modal, within: Option<ChatId>) -> AnyView {
    let (query, LastWords(last), errand) = (use_list_query().get_untracked(), expect_context(), Errand::default());
    let first = if within.is_some() { last.get_value() } else { String::new() };
    let (words, cursor, active) = (RwSignal::new(first.clone()), RwSignal::new(None::<String>), RwSignal::new(0));
    let (agents, hits) = (RwSignal::new(Vec::new()), RwSignal::new(None::<Page<SearchHit>>));
    let (list, query) =
        (NodeRef::<html::Div>::new(), StoredValue::new(ListQuery { search: None, cursor: None, ..query }));
    let (is_settled, live) = (StoredValue::new(false), expect_context::<crate::live::Live>());
    Errand::default().run(async move { labels::agent_names().await.map(|all| _ = agents.try_set(all)) });
    Effect::new(move || {
        let asked = (words.get(), cursor.get());
        let is_current =
            move |asked: &_| words.try_get_untracked().zip(cursor.try_get_untracked()).as_ref() == Some(asked);
        errand.run(async move {
            browser::pause(TYPING_PAUSE).await;
            if is_current(&asked) {
                let found =
                    find(asked.0.clone(), ListQuery { cursor: asked.1.clone(), ..query.get_value() }, within).await?;
                if is_current(&asked) {
                    hits.set(Some(found));
                    is_settled.set_value(true);
                }
            }
            Ok(())
        });
    });

    let options = move || {
        let commands = if within.is_some() { Vec::new() } else { commands(&words.read(), &agents.read()) };
        let commands = commands.into_iter().map(|(glyph, label, href)| ("item", href, (icon(glyph), label).into_any()));
        let hit = |hit: SearchHit| {
            let href = urls().hit(hit.chat_id, &query.read_value(), hit.entry_id, &words.read_untracked());
            match within {
                Some(_) => ("item passage", href, rows::marked(&hit.snippet, &hit.marks).into_any()),
                None => ("row", href, rows::row(hit)),
            }
        };
        let option = |(index, (class, href, content)): (u32, (&'static str, String, AnyView))| {
            view! { <a role="option" id=format!("found-{index}") class=class href=href tabindex="-1" aria-selected=move || (active.get() == index).to_string()>{content}</a> }
        };
        (0..)
            .zip(commands.chain(hits.get().into_iter().flat_map(|page| page.items).map(hit)))
            .map(option)
            .collect_view()
    };
    let on_key = move |event: KeyboardEvent| {
        let all = list.get_untracked().filter(|_| !event.is_composing())?.children();
        let step = match event.key().as_str() {
            "ArrowDown" => 1,
            "ArrowUp" => all.length().checked_sub(1)?,
            "Enter" => {
                // Or the key would go on to whatever gets the focus back.
                event.prevent_default();
                let chosen: web_sys::HtmlElement = all.item(active.get_untracked())?.unchecked_into();
                // A hit may still be one for the words before.
                return (chosen.class_name() == "item" || is_settled.get_value()).then(|| chosen.click());
            }
            _ => return None,
        };
        event.prevent_default();
        active.set((active.get_untracked() + step).checked_rem(all.length())?);
        all.item(active.get_untracked()).map(|option| option.scroll_into_view_with_bool(false))
    };
    let on_input = move |event| {
        words.set(event_target_value(&event));
        is_settled.set_value(false);
        last.set_value(words.get_untracked());
        cursor.set(None);
        active.set(0);
    };
    let select = |event: web_sys::FocusEvent| event_target::<web_sys::HtmlInputElement>(&event).select();
    let on_click = move |event: web_sys::MouseEvent| {
        modal.close();
        // The address stays the same, but the reader may have gone elsewhere in the chat.
        if browser::closest(&event, "a")
            .and_then(|link| link.get_attribute("href"))
            .is_some_and(|href| window().location().href().is_ok_and(|here| here.ends_with(&href)))
        {
            live.reopen.notify();
        }
    };
    let is_filtered = within.is_none() && query.read_value().filter != ChatFilter::default();
    let is_empty = move || {
        !words.read().trim().is_empty()
            && hits.read().as_ref().is_some_and(|page| page.items.is_empty())
            && !errand.busy.get()
    };
    let label = if within.is_some() { t().search_in_chat } else { t().search_everything };
    view! {
        <div class="palette">
            <div class="search">
                {icon(icons::LuSearch)}
                <input role="combobox" aria-expanded="true" aria-controls="found" aria-activedescendant=move || format!("found-{}", active.get())
                    value=first placeholder=label aria-label=label autofocus autocomplete="off" on:input=on_input on:keydown=move |event| _ = on_key(event)
                    on:focus=select />
            </div>
            {move || live.status.read().as_ref().is_some_and(|it| it.indexing).then(|| hint(t().indexing_search))}
            {is_filtered.then(|| hint(t().with_filters))}
            <div id="found" role="listbox" aria-label=label node_ref=list on:click=on_click>{options}</div>
            {move || is_empty().then(|| hint(t().no_matches))}
            {move || hits.get().and_then(|page| page.next_cursor).map(|next| button("button quiet", t().next_page, errand, move || cursor.set(Some(next.clone()))))}
            {errand.problem()}
        </div>
    }
    .into_any()
}

/// Those whose label has every typed word. Agents are offered once something is typed.
fn commands(words: &str, agents: &[AgentName]) -> Vec<(icondata_core::Icon, String, String)> {
    let places = [
        (icons::LuPlus, t().new_chat, "/new"),
        (icons::LuLock, t().new_private_chat, "/new?kind=private"),
        (icons::LuBellRing, t().status_waiting, "/?status=waiting"),
        (icons::LuMessagesSquare, t().chats, "/"),
        (icons::LuBot, t().agents, "/agents"),
        (icons::LuServer, t().fleet, "/fleet"),
        (icons::LuChartColumn, t().analytics, "/analytics"),
        (icons::LuSettings, t().settings, "/settings"),
    ];
    let mut all: Vec<_> = places.map(|(glyph, label, path)| (glyph, label.to_owned(), urls().path(path))).into();
    for AgentName { id, name, .. } in agents.iter().filter(|agent| !agent.removed && !words.trim().is_empty()) {
        all.push((icons::LuPlus, fill(t().new_chat_with, name), urls().path(&format!("/new?agent={id}"))));
        all.push((icons::LuBot, name.clone(), urls().path(&format!("/agents/{id}"))));
    }
    let words = words.to_lowercase();
    all.retain(|(_, label, _)| words.split_whitespace().all(|word| label.to_lowercase().contains(word)));
    all
}
