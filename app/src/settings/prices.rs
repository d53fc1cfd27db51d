//! A person's own prices for models.

use leptos::prelude::*;
use model::{error::AppError, usage::Price};

use super::remote::{self, Settings};
use crate::{
    locales::{fill, t},
    remote::Problem,
    ui::{Errand, browser},
};

pub fn prices(settings: RwSignal<Settings>, changed: Trigger) -> AnyView {
    let errand = Errand::default();
    let rates = [
        ("input", t().price_input),
        ("output", t().price_output),
        ("cache_read", t().price_cache_read),
        ("cache_write", t().price_cache_write),
    ];
    let save = move |event: web_sys::SubmitEvent| {
        let form = browser::submitted(&event);
        errand.run(async move {
            let [input, output, cache_read, cache_write] =
                rates.map(|(name, _)| parse_rate(&browser::value_of(&form, name)));
            let model = browser::value_of(&form, "model");
            remote::set_price(Price {
                model,
                input: input?,
                output: output?,
                cache_read: cache_read?,
                cache_write: cache_write?,
            })
            .await?;
            form.reset();
            changed.notify();
            Ok(())
        });
    };
    let item = move |price: Price| {
        let values = [price.input, price.output, price.cache_read, price.cache_write];
        let shown: Vec<_> = rates
            .iter()
            .zip(values)
            .map(|((_, label), rate)| format!("{label} ${rate}").replace('.', t().decimal_mark))
            .collect();
        let name = price.model.clone();
        let remove = move |_| {
            let removing = remote::remove_price(name.clone());
            errand.run(async move { removing.await.map(|()| changed.notify()) });
        };
        view! { <li><span><code>{price.model}</code><small>{shown.join(" · ")}</small></span><button class="button quiet" on:click=remove>{t().remove}</button></li> }
    };
    let unpriced = move || {
        let names: Vec<_> =
            settings.get().models.into_iter().filter(|(_, has_price)| !has_price).map(|(name, _)| name).collect();
        (!names.is_empty()).then(|| view! { <p class="hint">{fill(t().models_without_price, names.join(", "))}</p> })
    };
    let rate_field = |(name, label)| view! { <label class="field narrow"><span>{label}</span><input name=name inputmode="decimal" autocomplete="off" required /></label> };
    view! {
        <section class="card" aria-label=t().prices>
            <h2>{t().prices}</h2>
            <p class="hint">{t().prices_hint}</p>
            {unpriced}
            <ul class="items">{move || settings.get().prices.into_iter().map(item).collect_view()}</ul>
            <form class="inline" method="dialog" on:submit=save>
                <label class="field"><span>{t().model}</span><input name="model" list="models" autocomplete="off" autocapitalize="off" required /></label>
                {rates.map(rate_field)}
                <button class="button" disabled=errand.busy>{t().save}</button>
            </form>
            <datalist id="models">{move || settings.get().models.into_iter().map(|(name, _)| view! { <option value=name></option> }).collect_view()}</datalist>
            {errand.problem()}
        </section>
    }
    .into_any()
}

/// People type a comma or a point, and paste the dollar sign along.
fn parse_rate(typed: &str) -> Result<f64, Problem> {
    let rate = typed.trim_matches([' ', '$']).replace(',', ".").parse::<f64>().ok();
    rate.filter(|rate| rate.is_finite()).ok_or(Problem(AppError::BadPrice))
}
