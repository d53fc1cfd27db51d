//! The one dialog of a page. It also shows menus, which so get its focus trap and its Escape.

use std::sync::Arc;

use icondata_lu::LuX;
use leptos::{html, prelude::*};
use leptos_router::hooks::use_location;
use web_sys::MouseEvent;

use super::{Errand, browser, button, hint, icon_button};
use crate::{locales::t, remote::Problem};

const SCREEN_MARGIN: f64 = 8.0;
/// A form that was typed in and not sent since, or that was sent and refused.
const UNSAVED_FORM: &str = "form[data-edit=typed], form[data-edit=sent]:has(.problem)";

#[derive(Clone, Copy)]
pub struct Modal(RwSignal<Option<Shown>>);

#[derive(Clone)]
struct Shown {
    title: &'static str,
    /// A menu opens at this point.
    at: Option<(f64, f64)>,
    content: Arc<dyn Fn() -> AnyView + Send + Sync>,
}

impl Modal {
    pub fn provide() -> Self {
        let modal = Self(RwSignal::new(None));
        provide_context(modal);
        modal
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub fn show(self, title: &'static str, content: impl Fn() -> AnyView + Send + Sync + 'static) {
        self.0.set(Some(Shown { title, at: None, content: Arc::new(content) }));
    }

    /// Below the button that was pressed, or else at the pointer.
    pub fn menu(self, event: &MouseEvent, title: &'static str, content: impl Fn() -> AnyView + Send + Sync + 'static) {
        event.prevent_default();
        let button = browser::closest(event, "button").map(|button| button.get_bounding_client_rect());
        let at = button
            .map_or((event.client_x().into(), event.client_y().into()), |button| (button.left(), button.bottom()));
        self.0.set(Some(Shown { title, at: Some(at), content: Arc::new(content) }));
    }

    /// Asks before something that cannot be undone.
    pub fn confirm<Work>(
        self,
        title: &'static str,
        text: String,
        verb: &'static str,
        work: impl Fn() -> Work + Clone + Send + Sync + 'static,
    ) where
        Work: Future<Output = Result<(), Problem>> + 'static,
    {
        self.show(title, move || {
            let (errand, work) = (Errand::default(), work.clone());
            let go = button("button danger", verb, errand, move || self.close_after(errand, work()));
            view! { {hint(text.clone())} {self.footer(errand, go)} }.into_any()
        });
    }

    /// A dialog's last line: what went wrong, Cancel, and its own button.
    pub fn footer(self, errand: Errand, go: AnyView) -> AnyView {
        view! { {errand.problem()} <div class="actions">{button("button", t().cancel, Errand::default(), move || self.close())}{go}</div> }.into_any()
    }

    pub fn close_after(self, errand: Errand, work: impl Future<Output = Result<(), Problem>> + 'static) {
        errand.run(async move { work.await.map(|()| self.close()) });
    }

    pub fn close(self) {
        self.0.try_maybe_update(|shown| (shown.take().is_some(), ()));
    }

    /// What a dialog shows in its header when closing it would lose something.
    pub fn closing_question(text: &'static str, is_asking: RwSignal<bool>, close: impl Fn() + 'static) -> AnyView {
        let stay = button("button", t().keep_editing, Errand::default(), move || is_asking.set(false));
        let close = button("button danger", t().close_anyway, Errand::default(), close);
        view! { <div class="note warning" role="alert"><div><p>{text}</p><div class="actions">{stay}{close}</div></div></div> }.into_any()
    }

    /// For a dialog's `close` event. A browser closes it at the second Escape, whatever the page says.
    pub fn stay_open(element: NodeRef<html::Dialog>, is_wanted: bool) {
        if let Some(dialog) = element.try_get_untracked().flatten().filter(|dialog| is_wanted && !dialog.open()) {
            let _ = dialog.show_modal();
        }
    }

    pub fn view(self) -> AnyView {
        let (element, path) = (NodeRef::<html::Dialog>::new(), use_location().pathname);
        Effect::watch(move || path.get(), move |_, _, _| self.close(), false);
        let is_asking = RwSignal::new(false);
        Effect::new(move |_| {
            is_asking.set(false);
            let (at, dialog) = (self.0.read().as_ref().map(|shown| shown.at), element.get()?);
            // Closing it first gives the focus back, so that a dialog that follows a menu takes it anew.
            dialog.close();
            let at = at?;
            request_animation_frame(move || {
                if self.0.try_with_untracked(Option::is_some) == Some(true) && dialog.show_modal().is_ok() {
                    place(&dialog, at);
                }
            });
            Some(())
        });
        // Only the backdrop is the dialog itself: its content fills it. A half-filled form is not lost to a stray click.
        let on_click = move |event: MouseEvent| {
            if browser::closest(&event, ".sheet").is_none()
                && self.0.read_untracked().as_ref().is_some_and(|shown| shown.at.is_some())
            {
                self.close();
            }
        };
        let leave = move || {
            let unsaved = element.get_untracked().and_then(|dialog| dialog.query_selector(UNSAVED_FORM).ok()?);
            if unsaved.is_some() { is_asking.set(true) } else { self.close() }
        };
        let on_cancel = move |event: web_sys::Event| {
            event.prevent_default();
            leave();
        };
        let content = move || {
            let Shown { title, at, content } = self.0.get()?;
            let question = move || {
                is_asking.get().then(|| Self::closing_question(t().form_unsaved, is_asking, move || self.close()))
            };
            let head = at.is_none().then(
                || view! { <header><h2>{title}</h2>{icon_button(LuX, t().close, move |_| leave())}{question}</header> },
            );
            Some(view! { <div class="sheet">{head}{untrack(|| content())}</div> })
        };
        view! {
            <dialog
                node_ref=element
                class="modal"
                class:popup=move || self.0.read().as_ref().is_some_and(|shown| shown.at.is_some())
                aria-label=move || self.0.read().as_ref().map(|shown| shown.title)
                on:click=on_click
                on:cancel=on_cancel
                on:close=move |_: web_sys::Event| Self::stay_open(element, is_asking.get_untracked())
                on:input=|event| note_edit(&event, "typed")
                on:submit=|event| note_edit(&event, "sent")
            >
                {content}
            </dialog>
        }
        .into_any()
    }
}

fn note_edit(event: &web_sys::Event, state: &str) {
    if let Some(form) = browser::closest(event, "form") {
        let _ = form.set_attribute("data-edit", state);
    }
}

/// The style sheet keeps a menu on the screen. It opens upwards from the lower half.
fn place(dialog: &web_sys::HtmlElement, at: Option<(f64, f64)>) {
    let Some((x, y)) = at else { return };
    let height = window().inner_height().ok().and_then(|height| height.as_f64()).unwrap_or(0.0);
    let (top, bottom) =
        if y < height / 2.0 { (format!("{y}px"), "auto".into()) } else { ("auto".into(), format!("{}px", height - y)) };
    let room = format!("{}px", y.max(height - y) - SCREEN_MARGIN);
    for (name, value) in [("--x", format!("{x}px")), ("--top", top), ("--bottom", bottom), ("--room", room)] {
        let _ = dialog.style().set_property(name, &value);
    }
}
