//! Notifications and sounds, which are each browser's own choice.

use leptos::{prelude::*, task::spawn_local};

use crate::{
    locales::{fill, t},
    shortcuts,
    sounds::Sound,
    ui::{Errand, Modal, button, device, hint},
};

pub fn alerts() -> AnyView {
    let (modal, state, is_busy) = (Modal::get(), RwSignal::new(String::new()), RwSignal::new(false));
    let take = move |answer: wasm_bindgen::JsValue| {
        state.try_set(answer.as_string().unwrap_or("failed".into()));
        is_busy.try_set(false);
    };
    Effect::new(move || spawn_local(async move { take(device::push_state().await.unwrap_or_default()) }));
    let switch = move |event| {
        let is_wanted = event_target_checked(&event);
        is_busy.set(true);
        spawn_local(async move { take(device::switch_push(is_wanted).await) });
    };
    let trouble = move || match state.read().as_str() {
        "refused" => Some(t().push_refused),
        "insecure" => Some(t().push_insecure),
        "unsupported" => Some(t().push_unsupported),
        "failed" => Some(t().push_failed),
        _ => None,
    };
    let sound = |(sound, label): (Sound, &'static str)| {
        let is_on = RwSignal::new(true);
        Effect::new(move || is_on.set(sound.is_on()));
        view! { <label class="option"><input type="checkbox" prop:checked=is_on on:change=move |event| sound.switch(event_target_checked(&event)) /><span>{label}</span></label> }
    };
    let sounds =
        [(Sound::Message, t().sound_message), (Sound::Finished, t().sound_finished), (Sound::Error, t().sound_error)];
    view! {
        <section class="card" aria-label=t().this_device>
            <header>
                <h2>{t().this_device}</h2>
                <span class="actions wide-only">{button("button quiet", t().shortcuts, Errand::default(), move || shortcuts::show(modal))}</span>
            </header>
            <label class="option">
                <input type="checkbox" prop:checked=move || *state.read() == "on" on:change=switch
                    disabled=move || is_busy.get() || !["on", "off", "failed"].contains(&state.read().as_str()) />
                <span>{t().push}<small>{t().push_hint}</small></span>
            </label>
            {move || trouble().map(hint)}
            {move || (*state.read() == "on").then(test_alert)}
            {sounds.map(sound)}
        </section>
    }
    .into_any()
}

fn test_alert() -> AnyView {
    let errand = Errand::default();
    let outcome = RwSignal::new(String::new());
    let send = move || {
        outcome.set(String::new());
        errand.run(async move {
            let trouble = device::test_push().await.as_string().unwrap_or_default();
            outcome.try_set(match trouble.as_str() {
                "" => t().test_alert_sent.to_owned(),
                trouble => fill(t().test_alert_failed, trouble),
            });
            Ok(())
        });
    };
    view! {
        <div>{button("button", t().send_test_alert, errand, send)}</div>
        <p class="hint" role="status" hidden=move || outcome.read().is_empty()>{outcome}</p>
    }
    .into_any()
}
