//! Files for the next prompt, by button, paste or drop. Each is uploaded at once.

use gloo_net::http::Request;
use icondata_lu::{LuFile, LuPaperclip, LuX};
use leptos::{ev, html, prelude::*, task::spawn_local};
use model::{
    chat::Upload,
    error::{AppError, MAX_ATTACHED_FILES, MAX_ATTACHED_MB},
};
use web_sys::{ClipboardEvent, DragEvent, File, FileList};

use super::Draft;
use crate::{
    locales::{fill, t},
    ui::{format, icon},
    urls,
};

pub fn button(draft: Draft) -> AnyView {
    let (input, label) = (NodeRef::<html::Input>::new(), fill(t().attach, MAX_ATTACHED_MB));
    let chosen = move |_| {
        if let Some(input) = input.get_untracked() {
            attach(draft, input.files());
            input.set_value("");
        }
    };
    view! {
        <input node_ref=input type="file" multiple hidden on:change=chosen />
        <button type="button" class="button quiet square" title=label.clone() aria-label=label on:click=move |_| _ = input.get_untracked().map(|input| input.click())>
            {icon(LuPaperclip)}
        </button>
    }
    .into_any()
}

pub fn list(draft: Draft) -> AnyView {
    let ready = move |Upload { id, name, bytes }| {
        let remove = move |_| {
            draft.files.update(|files| files.retain(|file| file.id != id));
            draft.save();
        };
        let label = format!("{}: {name}", t().remove);
        view! {
            <li class="file">
                {icon(LuFile)}<span>{name}</span><small>{format::size(bytes)}</small>
                <button type="button" class="tiny" aria-label=label on:click=remove>{icon(LuX)}</button>
            </li>
        }
    };
    let on_its_way =
        |(name, _)| view! { <li class="file working"><span>{name}</span><small>{t().loading}</small></li> };
    view! {
        <ul class="files">
            {move || draft.files.get().into_iter().map(ready).collect_view()}
            {move || draft.uploading.get().into_iter().map(on_its_way).collect_view()}
        </ul>
    }
    .into_any()
}

/// Cells copied from a spreadsheet come as text and as a picture, and the text is what was meant.
pub fn take_paste(draft: Draft, event: &ClipboardEvent) {
    let Some(data) = event.clipboard_data() else { return };
    let is_rich_text =
        ["text/plain", "text/html"].iter().all(|kind| data.get_data(kind).is_ok_and(|text| !text.is_empty()));
    if let Some(files) = data.files().filter(|files| files.length() > 0 && !is_rich_text) {
        event.prevent_default();
        attach(draft, Some(files));
    }
}

/// Anywhere in the window, or the browser would leave the page to show the file. The signal is true while files are dragged.
pub fn take_drops(draft: Draft) -> RwSignal<bool> {
    let is_over = RwSignal::new(false);
    Effect::new(move || {
        let has_files =
            |event: &DragEvent| event.data_transfer().is_some_and(|data| data.types().includes(&"Files".into(), 0));
        let listeners = [
            window_event_listener(ev::dragover, move |event| {
                if has_files(&event) {
                    event.prevent_default();
                    is_over.set(true);
                }
            }),
            window_event_listener(ev::dragleave, move |_| is_over.set(false)),
            window_event_listener(ev::drop, move |event| {
                is_over.set(false);
                if has_files(&event) {
                    event.prevent_default();
                    attach(draft, event.data_transfer().and_then(|data| data.files()));
                }
            }),
        ];
        on_cleanup(move || listeners.into_iter().for_each(WindowListenerHandle::remove));
    });
    is_over
}

fn attach(draft: Draft, files: Option<FileList>) {
    draft.errand.clear();
    for file in files.iter().flat_map(|files| (0..files.length()).filter_map(|index| files.get(index))) {
        let pending = (file.name(), file.size() as u64);
        let (ready, waiting) = (draft.files.get_untracked(), draft.uploading.get_untracked());
        let sizes: Vec<_> = ready
            .iter()
            .map(|file| file.bytes)
            .chain(waiting.iter().chain([&pending]).map(|(_, bytes)| *bytes))
            .collect();
        if sizes.len() > MAX_ATTACHED_FILES || sizes.iter().sum::<u64>() > (MAX_ATTACHED_MB as u64) << 20 {
            draft.errand.fail(AppError::LargeAttachments);
            continue;
        }
        let take_upload = draft.await_upload(pending.0, pending.1);
        spawn_local(async move { take_upload(upload(&file).await) });
    }
}

async fn upload(file: &File) -> Option<Upload> {
    let response = Request::post(&urls().upload(&file.name())).body(file).ok()?.send().await.ok()?;
    serde_json::from_slice(response.text().await.ok()?.as_bytes()).ok()
}
