//! A built-in agent's model server: address, key, model, and the connection test.

use icondata_lu::{LuCircleAlert, LuCircleCheck};
use leptos::prelude::*;
use model::{
    agent::Agent,
    choice::Choice,
    ids::{AgentId, NodeId},
    provider::{FaultCause, Provider, ProviderFault, ProviderKind, ProviderTest},
};
use web_sys::{HtmlFormElement, HtmlInputElement};

use super::remote;
use crate::{
    locales::t,
    remote::Problem,
    ui::{Errand, browser, icon, labelled, options},
};

#[derive(Clone, Copy)]
pub struct ProviderFields {
    agent: Option<AgentId>,
    /// The machine of a new agent.
    pub node: StoredValue<Option<NodeId>>,
    models: RwSignal<Vec<Choice>>,
    model: RwSignal<String>,
    /// `None` until what is typed has been tested.
    pub verdict: RwSignal<Option<Result<(), ProviderFault>>>,
    pub is_changed: RwSignal<bool>,
    /// An answer about earlier settings is dropped.
    round: StoredValue<u32>,
}

pub fn read(form: &HtmlFormElement) -> Provider {
    let value = |name| browser::value_of(form, name);
    Provider {
        kind: value("kind").parse().unwrap_or_default(),
        base_url: value("base_url"),
        api_key: Some(value("api_key")).filter(|key| !key.is_empty()),
        context_window: value("context_window").parse().ok(),
    }
}

impl ProviderFields {
    pub fn new(agent: Option<&Agent>) -> Self {
        let (models, verdict, round) = Default::default();
        let model = RwSignal::new(agent.and_then(|agent| agent.model.clone()).unwrap_or_default());
        Self {
            agent: agent.map(|agent| agent.id),
            node: StoredValue::new(None),
            models,
            model,
            verdict,
            is_changed: RwSignal::new(agent.is_none()),
            round,
        }
    }

    /// Fetches the list, and asks the model for a few tokens if `calls_model`. Gives whether all went well.
    async fn ask(self, provider: Provider, calls_model: bool) -> Result<bool, Problem> {
        let round = self.round.try_update_value(|round| std::mem::replace(round, *round + 1) + 1);
        let model = self.model.try_get_untracked().filter(|model| calls_model && !model.is_empty());
        let report = remote::test_provider(ProviderTest {
            provider,
            model: model.clone(),
            agent_id: self.agent,
            node_id: self.node.try_get_value().flatten(),
        })
        .await?;
        if self.round.try_get_value() != round || round.is_none() {
            return Ok(false);
        }
        if self.model.read_untracked().is_empty() {
            self.model.set(report.models.first().map(|first| first.id.clone()).unwrap_or_default());
        }
        self.models.set(report.models);
        let passed = report.fault.is_none();
        self.verdict.set(report.fault.map(Err).or(model.map(|_| Ok(()))));
        Ok(passed)
    }

    pub async fn test(self, provider: Provider) -> Result<bool, Problem> {
        let lacks_model = self.model.read_untracked().is_empty();
        Ok((!lacks_model || self.ask(provider.clone(), false).await?) && self.ask(provider, true).await?)
    }

    pub fn model(self) -> Option<String> {
        self.model.try_get_untracked()
    }

    pub fn view(self, agent: Option<&Agent>, errand: Errand) -> AnyView {
        let saved = agent.and_then(|agent| agent.provider.clone());
        let (address, key) = (NodeRef::<leptos::html::Input>::new(), NodeRef::<leptos::html::Input>::new());
        let loses_key = RwSignal::new(false);
        let needs_no_key = RwSignal::new(false);
        let with_key = StoredValue::new(saved.clone().filter(|saved| saved.has_key));
        let check_key = move || {
            let typed = address.get_untracked().map(|input| input.value()).unwrap_or_default();
            loses_key.set(with_key.read_value().as_ref().is_some_and(|saved| !saved.is_on_server_of(&typed)));
        };
        let touch = move || {
            self.round.update_value(|round| *round += 1);
            self.verdict.set(None);
            self.is_changed.set(true);
        };
        let typed = move || {
            address
                .get_untracked()
                .filter(|input| !input.value().trim().is_empty())
                .and_then(|input| input.form())
                .map(|form| read(&form))
        };
        // Its own errand, so that leaving a field never disables the button that is being pressed.
        let list = move || {
            _ = typed().map(|provider| Errand::default().run(async move { self.ask(provider, false).await.map(drop) }))
        };
        Effect::new(move |_| address.get().map(|_| untrack(list)));
        let change_kind = move |event| {
            let kind: ProviderKind = event_target_value(&event).parse().unwrap_or_default();
            let fill = |input: Option<HtmlInputElement>, value| input.map(|input| input.set_value(value));
            fill(address.get_untracked(), if kind == ProviderKind::Openai { "" } else { kind.vendors_url() });
            fill(key.get_untracked(), "");
            self.model.set(String::new());
            self.models.set(Vec::new());
            check_key();
        };
        let change_address = move |_| {
            // A new agent's model came from the earlier server's list. A saved one is its owner's choice.
            if self.agent.is_none() && !std::mem::take(&mut *self.models.write()).is_empty() {
                self.model.set(String::new());
            }
            list();
        };
        let kinds = [
            (ProviderKind::Openai, t().openai_compatible),
            (ProviderKind::Anthropic, "Anthropic"),
            (ProviderKind::Gemini, "Gemini"),
        ];
        let kinds = options(
            kinds.map(|(kind, name)| (kind.as_str().into(), name.into())).into(),
            saved.as_ref().map_or("", |it| it.kind.as_str()),
        );
        let key_hint = if saved.as_ref().is_some_and(|it| it.has_key) { t().key_is_saved } else { t().key_optional };
        let key_hint = move || if loses_key.get() { "" } else { key_hint };
        let key_note = move || {
            let choose = move |event| needs_no_key.set(event_target_checked(&event));
            view! {
                <p class="note warning" role="status">{icon(LuCircleAlert)}<span>{t().type_key_again}</span></p>
                <label class="option"><input type="checkbox" prop:checked=needs_no_key on:change=choose /><span>{t().server_needs_no_key}</span></label>
            }
        };
        let (url, window) = saved.map(|it| (Some(it.base_url), it.context_window)).unwrap_or_default();
        let pick = move |event| self.model.set(event_target_value(&event));
        let model = move || {
            let (mut all, current): (Vec<_>, _) =
                (self.models.get().into_iter().map(|it| (it.id, it.name)).collect(), self.model.get_untracked());
            if all.is_empty() {
                return view! { <input name="model" prop:value=current placeholder=t().model_hint autocomplete="off" autocapitalize="off" on:input=pick /> }.into_any();
            }
            if all.iter().all(|(id, _)| *id != current) {
                all.insert(0, (current.clone(), current.clone()));
            }
            view! { <select name="model" on:input=pick>{options(all, &current)}</select> }.into_any()
        };
        let test = move |_| match typed() {
            Some(provider) => errand.run(async move { self.test(provider).await.map(drop) }),
            None => _ = address.get_untracked().map(|input| input.report_validity()),
        };
        view! {
            <div class="stack" on:input=move |_| touch()>
                {labelled("API", view! { <select name="kind" on:change=change_kind>{kinds}</select> }.into_any())}
                {labelled(t().address, view! { <input node_ref=address name="base_url" value=url required placeholder="http://localhost:11434/v1" inputmode="url" autocomplete="off" autocapitalize="off" spellcheck="false" on:input=move |_| check_key() on:change=change_address /> }.into_any())}
                {labelled(t().api_key, view! { <input node_ref=key name="api_key" type="password" placeholder=key_hint required=move || loses_key.get() && !needs_no_key.get() autocomplete="new-password" on:change=move |_| list() /> }.into_any())}
                {move || loses_key.get().then(key_note)}
                <div class="inline">
                    {labelled(t().model, model.into_any())}
                    {labelled(t().context_window, view! { <input name="context_window" type="number" min="1" max="100000000" value=window placeholder=t().automatic /> }.into_any())}
                </div>
                <div><button type="button" class="button" disabled=errand.busy on:click=test>{move || if errand.busy.get() { t().testing } else { t().test_connection }}</button></div>
                <div role="status">{move || self.verdict.get().map(verdict)}</div>
            </div>
        }
        .into_any()
    }
}

fn verdict(verdict: Result<(), ProviderFault>) -> AnyView {
    let Err(ProviderFault { cause, detail }) = verdict else {
        return view! { <p class="note good">{icon(LuCircleCheck)}<span>{t().model_answers}</span></p> }.into_any();
    };
    let lead = match cause {
        FaultCause::UnknownHost => t().fault_unknown_host,
        FaultCause::Unreachable => t().fault_unreachable,
        FaultCause::Tls => t().fault_tls,
        FaultCause::Timeout => t().fault_timeout,
        FaultCause::Key => t().fault_key,
        FaultCause::NotAnApi => t().fault_not_an_api,
        FaultCause::NoSuchModel => t().fault_no_such_model,
        FaultCause::RateLimit => t().fault_rate_limit,
        FaultCause::Server => t().fault_server,
        FaultCause::Refused => t().fault_refused,
    };
    view! { <div class="failure">{icon(LuCircleAlert)}<div><p>{lead}</p><pre><code>{detail}</code></pre></div></div> }
        .into_any()
}
