//! The cycle of a chat on one page: who spoke after whom, for how long, and at what cost.

use icondata_lu::{LuArrowLeft, LuUser, LuWorkflow};
use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use model::{chat::Chat, handoff::Leg};

use super::{handoff, remote};
use crate::{
    list::use_list_query,
    live::Live,
    locales::{fill, t},
    ui::{browser, format, icon, load, title_of},
    urls,
};

#[component]
pub fn TimelinePage() -> impl IntoView {
    let (live, parameters, query) = (expect_context::<Live>(), use_params_map(), use_list_query());
    Effect::new(|| browser::set_title(t().timeline));
    let chat =
        Memo::new(move |shown: Option<&String>| parameters.read().get("id").or(shown.cloned()).unwrap_or_default());
    let draw = move |data: RwSignal<(Chat, Vec<Leg>)>| {
        let id = data.read_untracked().0.id;
        let step = move |Leg { entry_id, prompt, card, author, millis, spend, call_chat_id, .. }| {
            let (glyph, asker) =
                if call_chat_id.is_some() { (LuWorkflow, t().called) } else { (LuUser, t().role_user) };
            let cause = match card {
                Some(card) => handoff::card(&card),
                None => view! { <p class="asked">{icon(glyph)}<span><b>{asker}</b><small>{prompt}</small></span></p> }
                    .into_any(),
            };
            let seconds = fill(t().seconds, format!("{:.1}", millis as f64 / 1000.0).replace('.', t().decimal_mark));
            let tokens = Some(fill(t().tokens, format::count(spend.usage.total())));
            let figures: Vec<_> =
                [Some(seconds), spend.cost_usd.map(format::dollars), tokens].into_iter().flatten().collect();
            view! {
                <li>{cause}</li>
                <li><a href=move || urls().chat(call_chat_id.unwrap_or(id), &query.read(), Some(entry_id))>{handoff::author(&author)}<small>{figures.join(" · ")}</small></a></li>
            }
        };
        view! {
            <div class="page">
                <div class="column">
                    <a class="button quiet to-chat" href=move || urls().chat(id, &query.read(), None)>{icon(LuArrowLeft)}<span>{move || title_of(&data.read().0)}</span></a>
                    <h1>{t().timeline}</h1>
                    <ol class="timeline">
                        <For each=move || data.get().1 key=|leg| (leg.entry_id, leg.millis, leg.spend.usage.total()) children=step />
                    </ol>
                </div>
            </div>
        }
        .into_any()
    };
    load(move || chat.get(), remote::timeline, move || live.list.track(), draw)
}
