//! The dialog with an entry's raw records.

use icondata_lu::LuX;
use leptos::{html, prelude::*};

use super::{remote, state::ChatState};
use crate::{
    locales::t,
    ui::{Errand, browser, icon},
    urls,
};

pub fn dialog(state: ChatState) -> AnyView {
    let (element, errand, json) = (NodeRef::<html::Dialog>::new(), Errand::default(), RwSignal::new(String::new()));
    Effect::new(move |_| {
        let (entry, dialog) = state.inspected.get().zip(element.get())?;
        json.set(t().loading.to_owned());
        errand.run(async move {
            let records = remote::raw_records(state.id, entry).await?;
            json.try_set(records.iter().map(|record| browser::pretty_json(record)).collect::<Vec<_>>().join("\n\n"));
            Ok(())
        });
        dialog.show_modal().ok()
    });
    view! {
        <dialog class="raw-dialog code" node_ref=element aria-label=t().raw_json on:close=move |_: web_sys::Event| state.inspected.set(None)>
            <form method="dialog">
                <h2>{t().raw_json}</h2>
                <a target="_blank" href=move || state.inspected.get().map(|entry| urls().raw_entry(state.id, entry))>{t().open_whole}</a>
                <button type="button" class="copy" data-copied=t().copied><span>{t().copy}</span></button>
                <button class="button quiet square" aria-label=t().close>{icon(LuX)}</button>
            </form>
            {errand.problem()}
            <pre tabindex="0"><code>{json}</code></pre>
        </dialog>
    }
    .into_any()
}
