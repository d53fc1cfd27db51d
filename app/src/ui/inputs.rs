//! Fields of a dialog's form, which is read when it is submitted. A dialog is never rendered on the server.

use leptos::prelude::*;
use web_sys::HtmlFormElement;

use super::{Errand, browser, labelled};
use crate::locales::t;

pub fn lines(
    label: &'static str,
    name: &'static str,
    value: String,
    placeholder: &'static str,
    required: bool,
) -> AnyView {
    let rows = value.lines().count().clamp(3, 10);
    let area = view! { <textarea name=name rows=rows required=required placeholder=placeholder prop:value=value autocapitalize="off" spellcheck="false"></textarea> };
    labelled(label, area.into_any())
}

/// It must be filled in, unless a placeholder says what it means when empty.
pub fn number(label: &'static str, name: &'static str, value: Option<f64>, placeholder: &'static str) -> AnyView {
    let input = view! { <input type="number" min="0" step="any" name=name required=placeholder.is_empty() value=value.map(|it| it.to_string()) placeholder=placeholder /> };
    labelled(label, input.into_any())
}

pub fn number_in(form: &HtmlFormElement, name: &str) -> Option<f64> {
    browser::value_of(form, name).trim().parse().ok()
}

/// It must be filled in.
pub fn text(label: &'static str, name: &'static str, value: String, placeholder: &'static str) -> AnyView {
    let input = view! { <input name=name value=value placeholder=placeholder required autocomplete="off" autocapitalize="off" spellcheck="false" /> };
    labelled(label, input.into_any())
}

/// From pairs of a value and its text.
pub fn select(label: &'static str, name: &'static str, all: Vec<(String, String)>, chosen: &str) -> AnyView {
    labelled(label, view! { <select name=name aria-label=label>{super::options(all, chosen)}</select> }.into_any())
}

/// The second half of a double click, which lands on whatever the first half has put under the pointer.
pub fn is_second_click(event: &web_sys::MouseEvent) -> bool {
    event.detail() > 1
}

/// The button that agrees to a deletion. The double click that brought it up cannot press it.
pub fn delete_button(errand: Errand, delete: impl Fn() + 'static) -> AnyView {
    let on_click = move |event: web_sys::MouseEvent| {
        if !is_second_click(&event) {
            delete();
        }
    };
    view! { <button type="button" class="button danger" disabled=errand.busy on:click=on_click>{t().delete}</button> }
        .into_any()
}
