//! The agent's peak windows.

use icondata_lu::LuTrash2;
use leptos::prelude::*;
use model::autosend::{AutoSendPatch, PeakWindow};
use wasm_bindgen::JsCast;

use super::{board::Board, setting::setting};
use crate::{
    locales::t,
    ui::{browser, button, hint, icon_button, inputs::is_second_click, labelled, text_field},
};

pub fn list(board: Board) -> AnyView {
    let windows = Memo::new(move |_| board.queue.read().autosend.peak_windows.clone());
    let add = move || {
        let (from, to) = ("09:00".into(), "18:00".into());
        let new =
            PeakWindow { model: "*".into(), weekdays: (1..=5).collect(), from, to, timezone: browser::timezone() };
        board.configure(|patch| patch.peak_windows = Some([windows.get_untracked(), vec![new]].concat()));
    };
    view! {
        {hint(t().peak_hint)}
        <For each=move || 0..windows.read().len() key=|place| *place children=move |place| form(board, windows, place) />
        <div>{button("button", t().add_window, board.errand, add)}</div>
    }
    .into_any()
}

fn form(board: Board, windows: Memo<Vec<PeakWindow>>, place: usize) -> AnyView {
    let element = NodeRef::<leptos::html::Div>::new();
    let shown = RwSignal::new(windows.read_untracked().get(place).cloned());
    let round = RwSignal::new(0);
    // Drawn anew only for another tab's change, or a removal: ours would take the focus from the next field.
    // An answer that arrives while a later edit is still being saved lacks that edit.
    let saved = Memo::new(move |last: Option<&Option<PeakWindow>>| {
        let is_all_saved = board.closing.is_all_saved();
        last.filter(|_| !is_all_saved).cloned().unwrap_or_else(|| windows.read().get(place).cloned())
    });
    Effect::new(move |_| {
        let stored = saved.get();
        let form = element.get()?.parent_element()?.dyn_into().ok()?;
        (stored != Some(read(&form))).then(|| shown.set(stored))?;
        round.try_update(|round| *round += 1)
    });
    // It outlasts the dialog, for a field that is left by the dialog's closing.
    let queue = ArcRwSignal::from(board.queue);
    let remove = move |event: web_sys::MouseEvent| {
        if !is_second_click(&event) {
            board.configure(|patch| *patch = replacing(windows.get_untracked(), place, None));
        }
    };
    let fields = move |PeakWindow { model, weekdays, from, to, timezone }| {
        let time = |label, name: &'static str, value: String| {
            labelled(label, view! { <input type="time" name=name value=value required /> }.into_any())
        };
        let day = |(name, day): (&'static str, u32)| {
            view! { <label class="option"><input type="checkbox" name="day" value=day checked=weekdays.contains(&day) />{name}</label> }
        };
        view! {
            <div class="pair">{text_field(t().model_pattern, "model", Some(model), "*opus*")}{text_field(t().timezone, "timezone", Some(timezone), "Europe/Moscow")}</div>
            <div class="pair">{time(t().window_from, "from", from)}{time(t().window_to, "to", to)}</div>
            <div class="days">{t().weekdays.split('|').zip(1..).map(day).collect_view()}{icon_button(LuTrash2, t().remove_window, remove)}</div>
        }
    };
    let fields = view! {
        <div node_ref=element class="stack">
            <For each=move || shown.get().map(|window| (round.get(), window)) key=|(round, _)| *round children=move |(_, window)| fields(window) />
        </div>
    };
    setting(board, "window", fields.into_any(), move |form| {
        replacing(queue.read_untracked().autosend.peak_windows.clone(), place, Some(read(form)))
    })
}

fn replacing(mut all: Vec<PeakWindow>, place: usize, new: Option<PeakWindow>) -> AutoSendPatch {
    all.splice(place.min(all.len())..(place + 1).min(all.len()), new);
    AutoSendPatch { peak_windows: Some(all), ..AutoSendPatch::default() }
}

fn read(form: &web_sys::HtmlFormElement) -> PeakWindow {
    let [model, from, to, timezone] = ["model", "from", "to", "timezone"].map(|name| browser::value_of(form, name));
    let weekdays = browser::values_of(form, "day").iter().filter_map(|day| day.parse().ok()).collect();
    PeakWindow { model, weekdays, from, to, timezone }
}
