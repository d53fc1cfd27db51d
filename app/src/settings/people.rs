//! For admins: accounts, invitations and the workspace's settings.

use icondata_lu::{LuCircleAlert, LuInfo, LuUserPlus};
use leptos::prelude::*;
use model::{
    account::{Invitation, Invited, Person, PersonPatch, TeamPatch},
    fleet::OneTimeKey,
};

use super::remote::{self, Settings};
use crate::{
    fleet::address_advice,
    locales::{fill, t},
    ui::{Errand, Modal, browser, button, command_box, hint, icon, text_field},
};

const OWNER: &str = "owner";

pub fn people(settings: RwSignal<Settings>, changed: Trigger) -> AnyView {
    let (modal, errand) = (Modal::get(), Errand::default());
    let person = move |Person { name, admin, disabled }| {
        let change = |label, patch: PersonPatch| {
            let name = name.clone();
            button("button quiet", label, errand, move || {
                let changing = remote::change_person(name.clone(), patch.clone());
                errand.run(async move { changing.await.map(|()| changed.notify()) });
            })
        };
        let buttons = (name != OWNER && name != settings.read_untracked().account.name).then(|| {
            let role = change(
                if admin { t().make_member } else { t().make_admin },
                PersonPatch { admin: Some(!admin), disabled: None },
            );
            let name = name.clone();
            let switch = match disabled {
                true => change(t().enable, PersonPatch { admin: None, disabled: Some(false) }),
                false => button("button quiet", t().disable, errand, move || disable(modal, name.clone(), changed)),
            };
            [role, switch]
        });
        view! { <li><span>{name}<small>{if disabled { t().disabled } else { role_name(admin) }}</small></span>{buttons}</li> }
    };
    let invitation = move |Invitation { id, admin, .. }| {
        let revoke = move || errand.run(async move { remote::revoke_invitation(id).await.map(|()| changed.notify()) });
        view! { <li><span>{t().open_invitation}<small>{role_name(admin)}</small></span>{button("button quiet", t().revoke, errand, revoke)}</li> }
    };
    let change_team =
        move |patch| errand.run(async move { remote::change_team(patch).await.map(|()| changed.notify()) });
    let rename = move |event: web_sys::SubmitEvent| {
        change_team(TeamPatch {
            name: Some(browser::value_of(&browser::submitted(&event), "workspace")),
            private_chats: None,
        })
    };
    let switch = move |event: web_sys::Event| {
        change_team(TeamPatch { name: None, private_chats: Some(event_target_checked(&event)) })
    };
    let open = move |_| modal.show(t().invite, move || invite(settings, changed));
    view! {
        <section class="card people" aria-label=t().people>
            <header>
                <h2>{t().people}</h2>
                <span class="actions"><button class="button" on:click=open>{icon(LuUserPlus)}{t().invite}</button></span>
            </header>
            {hint(t().people_hint)}
            <ul class="items">
                {move || settings.get().people.into_iter().map(person).collect_view()}
                {move || settings.get().invitations.into_iter().map(invitation).collect_view()}
            </ul>
            <form class="inline" method="dialog" on:submit=rename>
                {text_field(t().workspace_name, "workspace", Some(settings.read().team.name.clone()), "")}
                <button class="button" disabled=errand.busy>{t().save}</button>
            </form>
            <label class="option">
                <input type="checkbox" checked=settings.read().team.private_chats disabled={settings.read().account.name != OWNER} on:change=switch />
                <span>{t().allow_private}<small>{t().allow_private_hint}</small></span>
            </label>
            {errand.problem()}
        </section>
    }
    .into_any()
}

fn disable(modal: Modal, name: String, changed: Trigger) {
    modal.confirm(t().disable, fill(t().disable_question, &name), t().disable, move || {
        let changing = remote::change_person(name.clone(), PersonPatch { admin: None, disabled: Some(true) });
        async move { changing.await.map(|()| changed.notify()) }
    });
}

fn role_name(admin: bool) -> &'static str {
    if admin { t().role_admin } else { t().role_member }
}

fn invite(settings: RwSignal<Settings>, changed: Trigger) -> AnyView {
    let (modal, errand, made) = (Modal::get(), Errand::default(), RwSignal::new(None::<OneTimeKey>));
    let is_second = settings.with_untracked(|it| it.team.private_chats && !it.team.has_others);
    let obstacles = RwSignal::new(Vec::<String>::new());
    let create = move |event: web_sys::SubmitEvent| {
        let admin = !browser::value_of(&browser::submitted(&event), "admin").is_empty();
        let anyway = !obstacles.read_untracked().is_empty();
        errand.run(async move {
            match remote::invite(admin, Some(anyway)).await? {
                Invited::Link(link) => _ = made.try_set(Some(link)),
                Invited::Obstacles(found) => _ = obstacles.try_set(found),
            }
            changed.notify();
            Ok(())
        });
    };
    let form = move || {
        let label = move || if obstacles.read().is_empty() { t().create_link } else { t().invite_anyway };
        let go = view! { <button class="button primary" disabled=errand.busy>{label}</button> };
        let obstacle = |text: String| view! { <div class="failure" role="alert">{icon(LuCircleAlert)}<div><p>{t().sandbox_would_stop}</p><pre><code>{text}</code></pre></div></div> };
        view! {
            <form class="stack" on:submit=create>
                {is_second.then(|| view! { <p class="note">{icon(LuInfo)}<span>{fill(t().second_account, "multiagent doctor")}</span></p> })}
                <label class="option"><input type="checkbox" name="admin" /><span>{t().role_admin}<small>{t().people_hint}</small></span></label>
                {move || obstacles.get().into_iter().map(obstacle).collect_view()}
                {modal.footer(errand, go.into_any())}
            </form>
        }
        .into_any()
    };
    let link = |made: OneTimeKey| {
        view! { {hint(t().invitation_hint)} {address_advice(made.address_fault)} <div class="wrapped">{command_box(made.url)}</div> }.into_any()
    };
    (move || made.get().map_or_else(form, link)).into_any()
}
