//! The message box. It is a real form and is never bound to a signal, so what is typed before hydration stays.

use icondata_lu::LuArrowUp;
use leptos::{html, prelude::*};
use model::text::checked_prompt;
use web_sys::{HtmlFormElement, KeyboardEvent};

use crate::{
    locales::t,
    remote::Problem,
    ui::{Errand, browser, icon},
};

/// The `keyCode` of a key that an input method took. Safari ends the composition before that Enter arrives.
const IME_KEY_CODE: u32 = 229;

/// What is being written. It is kept in the browser until the hub has it.
#[derive(Clone, Copy)]
pub struct Draft {
    key: StoredValue<String>,
    field: NodeRef<html::Textarea>,
    /// A text whose sending failed, and its request id: the hub may have got it all the same.
    unconfirmed: StoredValue<Option<(String, String)>>,
    pub errand: Errand,
}

impl Draft {
    pub fn new(name: String) -> Self {
        let key = StoredValue::new(format!("multiagent draft {name}"));
        Self { key, field: NodeRef::new(), unconfirmed: StoredValue::new(None), errand: Errand::default() }
    }

    fn text(self) -> Option<String> {
        self.field.try_get_untracked().flatten().map(|field| field.value())
    }

    fn save(self) {
        browser::store(&self.key.read_value(), &self.text().unwrap_or_default());
    }

    /// Puts a text before whatever has been typed since.
    pub fn restore(self, text: &str) {
        if let Some(field) = self.field.try_get_untracked().flatten() {
            let typed = field.value();
            field.set_value(&if typed.is_empty() { text.to_owned() } else { format!("{text}\n\n{typed}") });
            self.save();
        }
    }

    pub fn send<Work>(self, deliver: impl FnOnce(String, String) -> Work + 'static)
    where
        Work: Future<Output = Result<(), Problem>>,
    {
        let Some(field) = self.field.get_untracked().filter(|field| !field.value().trim().is_empty()) else { return };
        let (text, key) = (field.value(), self.key.get_value());
        let earlier = self.unconfirmed.write_value().take().filter(|(earlier, _)| *earlier == text);
        let request = earlier.map_or_else(browser::request_id, |(_, request)| request);
        field.set_value("");
        self.errand.run(async move {
            let result = match checked_prompt(&text) {
                Ok(_) => deliver(text.clone(), request.clone()).await,
                Err(error) => Err(Problem(error)),
            };
            if result.is_ok() {
                browser::store(&key, &self.text().unwrap_or_default());
            } else {
                self.restore(&text);
                self.unconfirmed.try_set_value(Some((text, request)));
            }
            result
        });
    }
}

#[component]
pub fn Composer(
    draft: Draft,
    /// Takes the form if it is submitted before hydration.
    action: String,
    send: Callback<HtmlFormElement>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    Effect::new(move |_| {
        let field = draft.field.get()?;
        if field.value().is_empty() {
            field.set_value(&browser::stored(&draft.key.read_value()).unwrap_or_default());
        }
        draft.save();
        let is_typing_elsewhere =
            document().active_element().is_some_and(|active| active.matches("input, select").unwrap_or(false));
        (!browser::is_touch() && !is_typing_elsewhere).then(|| field.focus().ok())
    });
    let on_key = move |event: KeyboardEvent| {
        let is_composing = event.is_composing() || event.key_code() == IME_KEY_CODE;
        // An on-screen keyboard has no Shift+Enter, so there Enter makes a new line.
        let sends = event.ctrl_key() || event.meta_key() || !(event.shift_key() || browser::is_touch());
        if event.key() == "Enter" && sends && !is_composing {
            event.prevent_default();
            draft.field.get_untracked().and_then(|field| field.form()).map(|form| form.request_submit());
        }
    };
    view! {
        {draft.errand.problem()}
        <form id="composer" class="composer" method="post" action=action on:submit=move |event| send.run(browser::submitted(&event))>
            <textarea node_ref=draft.field name="text" rows="2" placeholder=t().message_hint aria-label=t().message on:input=move |_| draft.save() on:keydown=on_key></textarea>
            {children.map(|children| children())}
            <button class="button primary square" aria-label=t().send title=t().send>{icon(LuArrowUp)}</button>
        </form>
    }
    .into_any()
}
