//! A few fields that make one setting of the queue. They are saved when one is left, and a refusal stays beside them.

use leptos::prelude::*;
use model::{autosend::AutoSendPatch, queue::QueueRequest};
use wasm_bindgen::JsCast;
use web_sys::HtmlFormElement;

use super::board::Board;
use crate::{
    locales::t,
    ui::{Errand, browser},
};

/// `patch_from` must read no signal of the dialog: a field is also left when the dialog is taken away.
pub fn setting(
    board: Board,
    class: &'static str,
    fields: AnyView,
    patch_from: impl Fn(&HtmlFormElement) -> AutoSendPatch + 'static,
) -> AnyView {
    let errand = Errand::default();
    let save = move |event: web_sys::Event| {
        let form = browser::closest(&event, "form").map(JsCast::unchecked_into::<HtmlFormElement>);
        if let Some(form) = form.filter(HtmlFormElement::check_validity) {
            board.ask_as(errand, QueueRequest::Configure(Box::new(patch_from(&form))));
        }
    };
    view! {
        <form class=format!("queue-setting {class}") method="dialog" on:change=save on:submit=|event| event.prevent_default()>
            {fields}
            <div class="refusal"><b>{t().setting_refused}</b>{errand.problem()}</div>
        </form>
    }
    .into_any()
}
