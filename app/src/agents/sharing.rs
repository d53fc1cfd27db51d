//! The dialog in which an owner shares an agent.

use icondata_lu::LuTriangleAlert;
use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    account::Person,
    ids::AgentId,
    sharing::{Access, Share},
};

#[cfg(feature = "ssr")]
use crate::remote::respond;
use crate::{
    locales::t,
    remote::Problem,
    ui::{Errand, Modal, browser, fetched, hint, icon, options},
};

#[server(prefix = "/ui", endpoint = "other_people", input = Json)]
async fn other_people() -> Result<Vec<Person>, Problem> {
    respond(|hub, viewer| async move {
        Ok(hub.people(&viewer).await?.into_iter().filter(|person| person.name != viewer.account().name).collect())
    })
    .await
}

#[server(prefix = "/ui", endpoint = "set_shares", input = Json)]
async fn set_shares(agent: AgentId, shares: Vec<Share>) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.set_shares(&viewer, agent, shares).await }).await
}

fn level_name(level: Access) -> &'static str {
    if level == Access::Read { t().level_read } else { t().level_prompt }
}

pub fn summary(shares: &[Share]) -> Option<String> {
    let told = |share: &Share| {
        format!("{} ({})", share.user.as_deref().unwrap_or(t().everyone), level_name(share.level).to_lowercase())
    };
    (!shares.is_empty()).then(|| shares.iter().map(told).collect::<Vec<_>>().join(", "))
}

pub fn open(modal: Modal, agent: AgentId, shares: Vec<Share>) {
    modal.show(t().share_agent, move || {
        let shares = shares.clone();
        fetched(other_people, move |people| form(modal, agent, &shares, people))
    });
}

fn form(modal: Modal, agent: AgentId, shares: &[Share], people: Vec<Person>) -> AnyView {
    let users: Vec<_> = [None].into_iter().chain(people.into_iter().map(|person| Some(person.name))).collect();
    let row = |(index, user): (usize, &Option<String>)| {
        let (name, current) =
            (user.clone().unwrap_or(t().everyone.into()), shares.iter().find(|share| share.user == *user));
        let levels =
            [Access::Read, Access::Prompt].map(|level| (level.as_str().to_owned(), level_name(level).to_owned()));
        let all = [(String::new(), t().level_none.to_owned())].into_iter().chain(levels).collect();
        let select = options(all, current.map_or("", |share| share.level.as_str()));
        view! { <li><span>{name.clone()}</span><div class="field"><select name=index.to_string() aria-label=name.clone()>{select}</select></div></li> }
    };
    let (errand, rows) = (Errand::default(), users.iter().enumerate().map(row).collect_view());
    let save = move |event: web_sys::SubmitEvent| {
        let form = browser::submitted(&event);
        let share = |(index, user): (usize, &Option<String>)| {
            Some(Share { user: user.clone(), level: browser::value_of(&form, &index.to_string()).parse().ok()? })
        };
        modal.close_after(errand, set_shares(agent, users.iter().enumerate().filter_map(share).collect()));
    };
    let go = view! { <button class="button primary" disabled=errand.busy>{t().save}</button> };
    view! {
        <form class="stack" on:submit=save>
            {hint(t().share_hint)}
            <ul class="items">{rows}</ul>
            <p class="note warning">{icon(LuTriangleAlert)}<span>{t().prompt_gives_a_shell}</span></p>
            {modal.footer(errand, go.into_any())}
        </form>
    }
    .into_any()
}
