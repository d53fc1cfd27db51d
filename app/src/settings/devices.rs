//! The browsers that a person is signed in with, and "Add phone".

use icondata_lu::LuSmartphone;
use leptos::prelude::*;
use model::{account::SignIn, fleet::OneTimeKey};

use super::remote::{self, Settings};
use crate::{
    fleet::address_advice,
    locales::t,
    ui::{Errand, Modal, age, button, command_box, fetched, hint, icon},
};

pub fn devices(settings: RwSignal<Settings>, changed: Trigger) -> AnyView {
    let (modal, errand) = (Modal::get(), Errand::default());
    let item = move |SignIn { id, method, created_at, current, browser }| {
        let method = match method.as_str() {
            "password" => t().by_password,
            "phone" => t().by_phone_link,
            "oidc" => t().by_sso,
            _ => t().by_link,
        };
        let revoke = move || errand.run(async move { remote::revoke_token(id).await.map(|()| changed.notify()) });
        let last = if current { hint(t().this_browser) } else { button("button quiet", t().revoke, errand, revoke) };
        let detail = browser.as_ref().map(|_| format!("{method} · "));
        view! { <li><span>{browser.unwrap_or(method.to_owned())}<small>{detail}{age(created_at)}</small></span>{last}</li> }
    };
    let add = move |_| modal.show(t().add_phone, || fetched(remote::phone_link, phone));
    view! {
        <section class="card" aria-label=t().sign_ins>
            <header>
                <h2>{t().sign_ins}</h2>
                <span class="actions"><button class="button" on:click=add>{icon(LuSmartphone)}{t().add_phone}</button></span>
            </header>
            <ul class="items"><For each=move || settings.get().sign_ins key=|it| it.id children=item /></ul>
            {errand.problem()}
        </section>
    }
    .into_any()
}

fn phone((link, picture): (OneTimeKey, String)) -> AnyView {
    view! {
        {hint(t().add_phone_hint)}
        {address_advice(link.address_fault)}
        <div class="qr" role="img" aria-label=t().qr_code inner_html=picture></div>
        <div class="wrapped">{command_box(link.url)}</div>
    }
    .into_any()
}
