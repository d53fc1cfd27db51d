//! Labels: their chips, and the editor of an agent's set.

use icondata_core::Icon;
use icondata_lu as icons;
use leptos::{prelude::*, server_fn::codec::Json};
use model::{
    agent::AgentName,
    error::MAX_LABEL_CHARS,
    ids::{AgentId, LabelId},
    label::{Label, LabelColor, LabelIcon, LabelLook},
};

#[cfg(feature = "ssr")]
use crate::remote::respond;
use crate::{
    live::Live,
    locales::t,
    remote::Problem,
    ui::{Errand, Modal, browser, button, fetched, hint, icon, icon_button, inputs, labelled},
};

#[server(prefix = "/ui", endpoint = "agent_names", input = Json)]
pub async fn agent_names() -> Result<Vec<AgentName>, Problem> {
    respond(|hub, viewer| async move { hub.agent_names(&viewer).await }).await
}

#[server(prefix = "/ui", endpoint = "put_label", input = Json)]
async fn put_label(agent: AgentId, id: Option<LabelId>, look: LabelLook) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.put_label(&viewer, agent, id, look).await.map(drop) }).await
}

#[server(prefix = "/ui", endpoint = "remove_label", input = Json)]
async fn remove_label(agent: AgentId, id: LabelId) -> Result<(), Problem> {
    respond(|hub, viewer| async move { hub.remove_label(&viewer, agent, id).await }).await
}

fn glyph(icon: LabelIcon) -> Icon {
    match icon {
        LabelIcon::Tag => icons::LuTag,
        LabelIcon::Star => icons::LuStar,
        LabelIcon::Flag => icons::LuFlag,
        LabelIcon::Bug => icons::LuBug,
        LabelIcon::Idea => icons::LuLightbulb,
        LabelIcon::Rocket => icons::LuRocket,
        LabelIcon::Book => icons::LuBookOpen,
        LabelIcon::Wrench => icons::LuWrench,
        LabelIcon::Clock => icons::LuClock,
        LabelIcon::Check => icons::LuCheck,
    }
}

pub fn chip(label: &Label) -> AnyView {
    let LabelLook { name, color, icon: sign } = label.look.clone();
    view! { <span class="label" data-color=color.as_str() title=name.clone()>{icon(glyph(sign))}<span>{name.clone()}</span></span> }.into_any()
}

pub fn chips(labels: &[Label]) -> AnyView {
    labels.iter().map(chip).collect_view().into_any()
}

pub fn edit(modal: Modal, agent: AgentId) {
    modal.show(t().labels, move || {
        let (live, errand, edited) = (expect_context::<Live>(), Errand::default(), RwSignal::new(None::<Label>));
        let doomed = RwSignal::new(None);
        let item = move |label: Label| {
            let id = label.id;
            let shown = chip(&label);
            let question = move || {
                let delete = move || {
                    errand.run(async move { remove_label(agent, id).await.map(|()| _ = edited.try_set(None)) });
                };
                view! {
                    <li class="note warning">
                        <div role="alert">
                            <p>{t().delete_label_question}</p>
                            <div class="actions">{button("button", t().cancel, errand, move || doomed.set(None))}{inputs::delete_button(errand, delete)}</div>
                        </div>
                    </li>
                }
            };
            view! {
                <li>
                    <span>{shown}</span>
                    {icon_button(icons::LuPencil, t().edit, move |_| edited.set(Some(label.clone())))}
                    {icon_button(icons::LuTrash2, t().delete, move |_| doomed.set(Some(id)))}
                </li>
                {move || (doomed.get() == Some(id)).then(question)}
            }
        };
        let set = move |agents: Vec<AgentName>| {
            let labels = agents.into_iter().filter(|it| it.id == agent).flat_map(|it| it.labels);
            view! { <ul class="items">{labels.map(item).collect_view()}</ul> }.into_any()
        };
        let fetch = move || {
            live.agents.track();
            agent_names()
        };
        view! { {hint(t().labels_hint)} {fetched(fetch, set)} {move || form(agent, edited, errand)} {errand.problem()} }
            .into_any()
    });
}

fn form(agent: AgentId, edited: RwSignal<Option<Label>>, errand: Errand) -> AnyView {
    let (id, look) = edited.get().map(|label| (Some(label.id), label.look)).unwrap_or_default();
    let save = move |event: web_sys::SubmitEvent| {
        let form = browser::submitted(&event);
        let value = |name| browser::value_of(&form, name);
        let look = LabelLook {
            name: value("name"),
            color: value("color").parse().unwrap_or_default(),
            icon: value("icon").parse().unwrap_or_default(),
        };
        errand.run(async move {
            put_label(agent, id, look).await?;
            edited.try_set(None);
            form.reset();
            Ok(())
        });
    };
    let swatch =
        |group: &'static str, value: &'static str, name: &'static str, is_chosen: bool, glyph: Option<Icon>| {
            view! {
                <label class="swatch" data-color=glyph.is_none().then_some(value) title=name>
                    <input type="radio" name=group value=value checked=is_chosen aria-label=name />
                    {glyph.map(icon)}
                </label>
            }
        };
    let colors = LabelColor::ALL
        .iter()
        .zip(t().color_names.split('|'))
        .map(|(it, name)| swatch("color", it.as_str(), name, *it == look.color, None));
    let glyphs = LabelIcon::ALL
        .iter()
        .zip(t().icon_names.split('|'))
        .map(|(it, name)| swatch("icon", it.as_str(), name, *it == look.icon, Some(glyph(*it))));
    let (colors, glyphs) = (colors.collect_view(), glyphs.collect_view());
    view! {
        <form class="stack" on:submit=save>
            {labelled(t().name, view! { <input name="name" value=look.name maxlength=MAX_LABEL_CHARS required autofocus autocomplete="off" /> }.into_any())}
            <div class="swatches" role="radiogroup" aria-label=t().color>{colors}</div>
            <div class="swatches" role="radiogroup" aria-label=t().icon>{glyphs}</div>
            <div class="actions">
                {id.map(|_| button("button", t().cancel, errand, move || edited.set(None)))}
                <button class="button primary" disabled=errand.busy>{if id.is_some() { t().save } else { t().add_label }}</button>
            </div>
        </form>
    }
    .into_any()
}
