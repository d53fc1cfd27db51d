//! The chat's model, reasoning effort, mode and skill, from the runtime's own lists.

use icondata_core::Icon;
use icondata_lu::{LuCpu, LuGauge, LuSlidersHorizontal, LuSparkles};
use leptos::{prelude::*, server_fn::codec::Json, task::spawn_local};
use model::{
    choice::{Choice, Choices, Offer},
    ids::AgentId,
};

#[cfg(feature = "ssr")]
use crate::remote::respond;
use crate::{
    live::Live,
    locales::t,
    remote::Problem,
    ui::{icon, options},
};

#[server(prefix = "/ui", endpoint = "fetch_offer", input = Json)]
async fn fetch_offer(agent: AgentId, folder: Option<String>) -> Result<Offer, Problem> {
    respond(|hub, viewer| async move {
        match hub.offer(&viewer, agent, folder, false).await {
            // The chats of an agent that is removed or offline still open.
            Err(hub::Error(model::error::AppError::NotFound | model::error::AppError::NodeOffline)) => {
                Ok(Offer::default())
            }
            offer => offer,
        }
    })
    .await
}

#[derive(Clone, Copy)]
pub struct Picker {
    /// The agent and the folder.
    pub place: Memo<(AgentId, Option<String>)>,
    /// A private chat does not work in that folder.
    pub has_files: bool,
    pub offer: RwSignal<Offer>,
    /// While a sub-agent has the chat, which runs with choices of its own.
    pub is_hidden: Signal<bool>,
    pub chosen: Signal<Choices>,
    /// For a chat that has begun: the model that answered last. A new chat has `None`.
    pub last_model: Option<Signal<Option<String>>>,
    /// Takes only what changes. An empty skill is no skill.
    pub choose: Callback<Choices>,
}

impl Picker {
    /// Asked of the node after the page is shown, so that reading a chat never waits for it.
    pub fn offer_for(place: Memo<(AgentId, Option<String>)>) -> RwSignal<Offer> {
        let (live, offer, round) = (expect_context::<Live>(), RwSignal::new(Offer::default()), StoredValue::new(0));
        Effect::new(move |before: Option<AgentId>| {
            live.agents.track();
            round.update_value(|round| *round += 1);
            let (asked, (agent, folder)) = (round.get_value(), place.get());
            if before.is_some_and(|before| before != agent) {
                offer.set(Offer::default());
            }
            spawn_local(async move {
                if let Ok(new) = fetch_offer(agent, folder).await
                    && round.try_get_value() == Some(asked)
                    && offer.with_untracked(|known| *known != new)
                {
                    offer.set(new);
                }
            });
            agent
        });
        offer
    }

    pub(super) fn view(self) -> AnyView {
        let pairs = |list: &[Choice]| list.iter().map(|it| (it.id.clone(), it.name.clone())).collect::<Vec<_>>();
        let models = move |offer: &Offer, chosen: Choices| {
            let all = pairs(&offer.catalogue.models);
            let last = self.last_model.and_then(|last| last.get());
            let last = last.map(|last| offer.catalogue.listed_as(&last).map_or(last.clone(), str::to_owned));
            let current = chosen.model.or(last).or(offer.catalogue.usual.model.clone()).unwrap_or_default();
            if all.is_empty() && offer.loading {
                return (vec![(String::new(), t().loading.to_owned())], current);
            }
            with_current(all, current, t().model)
        };
        let efforts = move |offer: &Offer, chosen: Choices| {
            let all = translated(offer.catalogue.efforts_of(chosen.model.as_ref()), t().usual_effort);
            let picked = chosen.effort.filter(|effort| all.iter().any(|(id, _)| id == effort));
            let current = picked.or(offer.catalogue.usual.effort.clone()).unwrap_or_default();
            with_current(all, current, t().usual_effort)
        };
        let modes = move |offer: &Offer, chosen: Choices| {
            let current = chosen.mode.or(offer.catalogue.usual.mode.clone()).unwrap_or_default();
            with_current(translated(&offer.catalogue.modes, t().usual_mode), current, t().usual_mode)
        };
        let skills = move |offer: &Offer, chosen: Choices| {
            let mut all = pairs(&offer.skills);
            all.extend(
                chosen
                    .skill
                    .iter()
                    .filter(|slug| offer.skills.iter().all(|it| it.id != **slug))
                    .map(|slug| (slug.clone(), slug.clone())),
            );
            if !all.is_empty() {
                all.insert(0, (String::new(), t().no_skill.to_owned()));
            }
            (all, chosen.skill.unwrap_or_default())
        };
        view! {
            <div class="picks" hidden=move || self.is_hidden.get()>
                {self.select(LuCpu, t().model, Box::new(models), |patch| &mut patch.model)}
                {self.select(LuGauge, t().effort, Box::new(efforts), |patch| &mut patch.effort)}
                {self.select(LuSlidersHorizontal, t().mode, Box::new(modes), |patch| &mut patch.mode)}
                {self.select(LuSparkles, t().skill, Box::new(skills), |patch| &mut patch.skill)}
            </div>
        }
        .into_any()
    }

    /// It is hidden while there is nothing to pick from.
    fn select(
        self,
        glyph: Icon,
        label: &'static str,
        list: Box<Listing>,
        field: fn(&mut Choices) -> &mut Option<String>,
    ) -> AnyView {
        let listed = Memo::new(move |_| list(&self.offer.read(), self.chosen.get()));
        let choose = move |event| {
            let mut patch = Choices::default();
            *field(&mut patch) = Some(event_target_value(&event));
            self.choose.run(patch);
        };
        view! {
            <label class="pick" title=label hidden=move || listed.read().0.is_empty()>
                {icon(glyph)}
                <select aria-label=label on:change=choose>{move || listed.with(|(all, current)| options(all.clone(), current))}</select>
            </label>
        }
        .into_any()
    }
}

/// A select whose list lacks the value in force would show its first option in that value's place.
/// `usual` names the value that leaves the choice to the runtime.
fn with_current(mut all: Vec<(String, String)>, current: String, usual: &str) -> (Vec<(String, String)>, String) {
    if !all.is_empty() && all.iter().all(|(id, _)| *id != current) {
        let name = if matches!(current.as_str(), "" | "default") { usual } else { &current };
        all.insert(0, (current.clone(), name.to_owned()));
    }
    (all, current)
}

/// Runtimes name their choices in English. The names that they share are translated, and "Default" says of what.
fn translated(list: &[Choice], usual: &str) -> Vec<(String, String)> {
    let name = |choice: &Choice| match choice.name.to_lowercase().as_str() {
        "default" => usual.to_owned(),
        "low" => t().effort_low.to_owned(),
        "medium" => t().effort_medium.to_owned(),
        "high" => t().effort_high.to_owned(),
        "plan" => t().plan_mode.to_owned(),
        _ => choice.name.clone(),
    };
    list.iter().map(|choice| (choice.id.clone(), name(choice))).collect()
}

/// Gives a select's values with their texts, and the current value.
type Listing = dyn Fn(&Offer, Choices) -> (Vec<(String, String)>, String) + Send + Sync;
