//! The search hit that a chat was opened at, when it lies in a tool call.

use leptos::{html, prelude::*, server_fn::codec::Json, task::spawn_local};
use leptos_router::hooks::use_query_map;
use model::ids::{ChatId, EntryId};
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsCast;

use crate::{list::rows::marked, remote::Problem};

/// The passage that the list of hits showed, and the byte ranges of the words that matched in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    snippet: String,
    marks: Vec<[u32; 2]>,
}

/// Only the hub knows which forms of a word match, and has all of an output that is cut.
#[server(prefix = "/ui", endpoint = "hit_in_entry", input = Json)]
async fn hit_in_entry(chat: ChatId, entry: EntryId, words: String) -> Result<Option<Hit>, Problem> {
    const MAX_PAGES: usize = 20;
    crate::remote::respond(|hub, viewer| async move {
        let mut cursor = None;
        for _ in 0..MAX_PAGES {
            let page = hub.search_in(&viewer, chat, &words, cursor.as_deref(), 50).await?;
            if let Some(hit) = page.items.into_iter().find(|hit| hit.entry_id == Some(entry)) {
                return Ok(Some(Hit { snippet: hit.snippet, marks: hit.marks }));
            }
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        Ok(None)
    })
    .await
}

/// It stays `None` unless the address names this entry and has words that were searched for.
pub fn use_hit(chat: ChatId, entry: EntryId) -> RwSignal<Option<Hit>> {
    let hit = RwSignal::new(None);
    let address = use_query_map().get_untracked();
    let is_target = address.get("entry") == Some(entry.to_string());
    if let Some(words) = address.get("find").or(address.get("q")).filter(|_| is_target) {
        Effect::new(move || {
            let asking = hit_in_entry(chat, entry, words.clone());
            spawn_local(async move { _ = hit.try_set(asking.await.ok().flatten()) });
        });
    }
    hit
}

impl Hit {
    /// The output with the hit marked, if it is there.
    pub fn in_output(&self, output: &str) -> Option<AnyView> {
        let marks = self.marks_in(output)?;
        let code = view! { <code node_ref=revealed()>{marked(output, &marks)}</code> };
        Some(view! { <pre class="output" tabindex="0">{code}</pre> }.into_any())
    }

    /// For a hit in the input, or past the part of the output that is shown.
    pub fn passage(&self) -> AnyView {
        view! { <p class="note"><code node_ref=revealed()>{marked(&self.snippet, &self.marks)}</code></p> }.into_any()
    }

    /// A snippet is one line, so it is looked for with no regard to spaces, from its first mark on.
    fn marks_in(&self, text: &str) -> Option<Vec<[u32; 2]>> {
        let from = self.marks.first()?[0] as usize;
        let dense = |part: &str| part.replace(is_space, "");
        let start = dense(text).find(&dense(self.snippet.get(from..)?.trim_end_matches('…')))?;
        // For each byte that is no space, its place in the text.
        let kept = text.char_indices().filter(|(_, character)| !is_space(*character));
        let places: Vec<_> = kept.flat_map(|(place, character)| place..place + character.len_utf8()).collect();
        let moved = |[begin, end]: &[u32; 2]| {
            let place = *places.get(start + dense(self.snippet.get(from..*begin as usize)?).len())? as u32;
            Some([place, place + (end - begin)])
        };
        self.marks.iter().map(moved).collect()
    }
}

fn is_space(character: char) -> bool {
    character.is_whitespace() || character.is_control()
}

/// For an element whose first mark is scrolled into view.
fn revealed() -> NodeRef<html::Code> {
    let element = NodeRef::<html::Code>::new();
    Effect::new(move |_| {
        let mark: web_sys::HtmlElement = element.get()?.query_selector("mark").ok()??.unchecked_into();
        // In the frame in which the row grows, the transcript may still follow its end.
        request_animation_frame(move || request_animation_frame(move || mark.scroll_into_view_with_bool(false)));
        Some(())
    });
    element
}
