//! AutoFix's command, the budgets and the other numbers of an agent's queue. Each is saved when its field is left.

use leptos::prelude::*;
use model::autosend::{AutoSend, AutoSendPatch, Limit};
use web_sys::HtmlFormElement;

use super::{board::Board, report, setting::setting};
use crate::{
    locales::{fill, t},
    ui::{browser, hint, inputs::number_in, labelled},
};

/// The values that a number may have: least, most and step.
type Range = (&'static str, &'static str, &'static str);

/// The browser checks a number's range. A number with no placeholder must be given.
fn input(
    board: Board,
    name: &'static str,
    (label, placeholder): (&'static str, String),
    range: Option<Range>,
    get: Box<dyn Fn(&AutoSend) -> String + Send + Sync>,
) -> AnyView {
    let value = Memo::new(move |_| get(&board.queue.read().autosend));
    let tell_if_invalid = |event| _ = event_target::<web_sys::HtmlInputElement>(&event).report_validity();
    let control = view! {
        <input
            name=name
            type=if range.is_some() { "number" } else { "text" }
            min=range.map(|it| it.0)
            max=range.map(|it| it.1)
            step=range.map(|it| it.2)
            required=range.is_some() && placeholder.is_empty()
            placeholder=placeholder.clone()
            value=value
            prop:value=value
            autocomplete="off"
            autocapitalize="off"
            spellcheck="false"
            on:change=tell_if_invalid
        />
    };
    labelled(label, control.into_any())
}

/// A field of the patch.
type Field<T> = fn(&mut AutoSendPatch) -> &mut Option<T>;

fn patch_with<T>(field: Field<T>, value: Option<T>) -> AutoSendPatch {
    let mut patch = AutoSendPatch::default();
    *field(&mut patch) = value;
    patch
}

fn text(board: Board, words: (&'static str, String), get: fn(&AutoSend) -> &String, field: Field<String>) -> AnyView {
    let control = input(board, "text", words, None, Box::new(move |it| get(it).clone()));
    setting(board, "", control, move |form| patch_with(field, Some(browser::value_of(form, "text"))))
}

/// A whole number. It is shown in a `unit`, such as 60 for seconds that are typed as minutes.
fn count(
    board: Board,
    label: &'static str,
    (range, unit): (Range, u32),
    get: fn(&AutoSend) -> u32,
    field: Field<u32>,
) -> AnyView {
    let shown = Box::new(move |settings: &AutoSend| get(settings).div_ceil(unit).to_string());
    let control = input(board, "count", (label, String::new()), Some(range), shown);
    setting(board, "", control, move |form| patch_with(field, number_in(form, "count").map(|it| it as u32 * unit)))
}

/// `labels` are those for money and for tokens, with `|` between.
fn limit(board: Board, labels: &'static str, get: fn(&AutoSend) -> Limit, field: Field<Limit>) -> AnyView {
    let (in_money, in_tokens) = labels.split_once('|').unwrap_or_default();
    let money = input(
        board,
        "usd",
        (in_money, t().no_limit.into()),
        Some(("0", "1000000000", "any")),
        Box::new(move |it| get(it).usd.map(|usd| usd.to_string()).unwrap_or_default()),
    );
    let tokens = input(
        board,
        "tokens",
        (in_tokens, t().no_limit.into()),
        Some(("0", "1000000000000000", "1")),
        Box::new(move |it| get(it).tokens.map(|tokens| tokens.to_string()).unwrap_or_default()),
    );
    let patch_from = move |form: &HtmlFormElement| {
        let tokens = number_in(form, "tokens").map(|tokens| tokens as u64);
        patch_with(field, Some(Limit { usd: number_in(form, "usd"), tokens }))
    };
    setting(board, "pair", view! { {money}{tokens} }.into_any(), patch_from)
}

pub fn autofix(board: Board) -> AnyView {
    let command =
        text(board, (t().check_command, "cargo check".into()), |it| &it.check_command, |it| &mut it.check_command);
    let tries =
        count(board, t().autofix_tries, (("0", "20", "1"), 1), |it| it.autofix_tries, |it| &mut it.autofix_tries);
    view! { {hint(t().autofix_hint)}<div class="pair wide-first">{command}{tries}</div> }.into_any()
}

pub fn budgets(board: Board) -> AnyView {
    let spent = move || {
        let state = &board.queue.read().state;
        fill(&fill(t().spent_so_far, report::spent(state.spent_today)), report::spent(state.spent_this_month))
    };
    let machines_zone = board.queue.read_untracked().state.machine_timezone.clone();
    view! {
        <p>{spent}</p>
        {hint(t().budgets_hint)}
        {limit(board, t().daily_budget, |it| it.daily_budget, |it| &mut it.daily_budget)}
        {limit(board, t().monthly_budget, |it| it.monthly_budget, |it| &mut it.monthly_budget)}
        {limit(board, t().chat_cap, |it| it.chat_cap, |it| &mut it.chat_cap)}
        {text(board, (t().budget_timezone, machines_zone), |it| &it.timezone, |it| &mut it.timezone)}
        <div class="pair">
            {count(board, t().silence_minutes, (("1", "1440", "1"), 60), |it| it.silence_seconds, |it| &mut it.silence_seconds)}
            {count(board, t().background_minutes, (("0", "1440", "1"), 60), |it| it.background_seconds, |it| &mut it.background_seconds)}
            {count(board, t().max_title_length, (("1", "200", "1"), 1), |it| it.max_title_length, |it| &mut it.max_title_length)}
        </div>
    }
    .into_any()
}
