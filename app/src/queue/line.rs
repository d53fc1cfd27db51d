//! One row: its text, model and skill, why it waits, and the other versions of its text.

use std::time::Duration;

use icondata_core::Icon;
use icondata_lu::{LuCpu, LuSendHorizontal, LuSparkles, LuTrash2};
use leptos::{html, prelude::*};
use model::{
    choice::Choice,
    error::AppError,
    ids::RowId,
    queue::{HOLD_RENEWAL, Keep, QueueRequest, QueueRow, Reason, Resolution, Rival, RowPatch},
};

use super::{
    board::{Board, new_id},
    moving, remote, report,
    typing::Typist,
};
use crate::{
    locales::t,
    ui::{browser, button, icon, icon_button, inputs::is_second_click, options},
};

#[derive(Clone, Copy)]
struct Line {
    board: Board,
    id: RowId,
    /// `None` while the node does not have it.
    row: Memo<Option<QueueRow>>,
    typist: StoredValue<Typist>,
    field: NodeRef<html::Textarea>,
    trouble: RwSignal<Option<AppError>>,
}

pub fn line(board: Board, id: RowId) -> AnyView {
    let row = Memo::new(move |_| board.queue.read().rows.iter().find(|row| row.id == id).cloned());
    let (typist, element) = (Typist::new(board, id, row.read_untracked().as_ref()), NodeRef::<html::Li>::new());
    let line =
        Line { board, id, row, trouble: typist.trouble, typist: StoredValue::new(typist), field: NodeRef::new() };
    line.follow_node();
    // Looked at a moment later: the focus may only be moving within the row, or the whole window may have lost it.
    let on_focus_out = move |_| {
        let Some(typist) = line.typist.try_get_value() else { return };
        let element = element.get_untracked();
        let has_focus = move || element.zip(browser::focused()).is_some_and(|(row, it)| row.contains(Some(&it)));
        set_timeout(move || _ = (!has_focus()).then(|| typist.release()), Duration::from_millis(100));
    };
    let is_real = move || board.draft.get() != Some(id);
    let ask = move |event: web_sys::MouseEvent, request| {
        if is_second_click(&event) {
            return;
        }
        if untrack(is_real) { line.typist.get_value().save_and_ask(request) } else { board.let_go(id) }
    };
    // Leptos does not escape the children of a text area.
    let text = row.read_untracked().as_ref().map(|row| row.text.replace('&', "&amp;").replace('<', "&lt;"));
    let models = Signal::derive(move || board.offer.read().catalogue.models.clone());
    let skills = Signal::derive(move || board.offer.read().skills.clone());
    view! {
        <li node_ref=element class="queue-line" on:focusout=on_focus_out>
            {moving::handle(board, id, element)}
            <textarea
                node_ref=line.field
                rows="2"
                placeholder=t().prompt_hint
                aria-label=t().prompt_text
                autofocus=!untrack(is_real)
                inner_html=text.unwrap_or_default()
                on:input=move |event| line.typed(event_target_value(&event))
            ></textarea>
            <div class="queue-tools">
                {line.select(LuCpu, (t().model, t().default_model), models, |patch| &mut patch.model)}
                {line.select(LuSparkles, (t().skill, t().no_skill), skills, |patch| &mut patch.skill)}
                <span class="actions" hidden=move || !is_real()>
                    {icon_button(LuTrash2, t().delete, move |event| ask(event, |id, _| QueueRequest::Delete(id)))}
                    {icon_button(LuSendHorizontal, t().send_now, move |event| ask(event, |id, version| QueueRequest::Send(id, Some(version))))}
                </span>
            </div>
            {line.wait()}
            {move || row.get().map(|row| row.rivals.into_iter().map(|rival| line.rival(rival, row.version)).collect_view())}
            {move || line.trouble.get().map(|error| line.failure(&error))}
        </li>
    }
    .into_any()
}

impl Line {
    fn follow_node(self) {
        Effect::new(move |_| {
            let (field, typist) = (self.field.get()?, self.typist.get_value());
            if let Some(text) = typist.recover() {
                field.set_value(&text);
                self.typed(text);
                typist.stop_renewing();
            } else if field.value() != field.default_value().ok()? {
                // Typed before the page was hydrated.
                self.typed(field.value());
            }
            let renewing = typist.clone();
            let timer =
                set_interval_with_handle(move || renewing.renew(), Duration::from_millis(HOLD_RENEWAL as u64 / 2));
            on_cleanup(move || {
                timer.iter().for_each(IntervalHandle::clear);
                typist.leave();
            });
            Effect::new(move |_| {
                self.trouble.track();
                let row = self.row.get();
                let text = self.typist.get_value().adopts(row.as_ref()).then_some(row)??.text;
                let caret = field.selection_start().ok()??;
                (field.value() != text).then(|| field.set_value(&text))?;
                field.set_selection_range(caret, caret).ok()
            });
            Some(())
        });
        Effect::new(move |_| {
            let field = self.field.get().filter(|_| self.board.wants_focus.get() == Some(self.id))?;
            self.board.wants_focus.set(None);
            request_animation_frame(move || _ = field.focus());
            Some(())
        });
    }

    /// The row's model and skill, or for a draft the agent's usual ones.
    fn choices(self) -> RowPatch {
        let usual = self.board.offer.read().defaults.clone();
        let (model, skill) = self.row.get().map_or((usual.model, usual.skill), |row| (row.model, row.skill));
        RowPatch { model, skill, ..RowPatch::default() }
    }

    fn edit(self, change: RowPatch) {
        self.typist.get_value().edit(change, untrack(|| self.choices()));
    }

    fn typed(self, text: String) {
        self.edit(RowPatch { text: Some(text), ..RowPatch::default() });
    }

    fn select(
        self,
        glyph: Icon,
        (label, none): (&'static str, &'static str),
        offered: Signal<Vec<Choice>>,
        field: fn(&mut RowPatch) -> &mut Option<String>,
    ) -> AnyView {
        let listed = Memo::new(move |_| {
            let current = field(&mut self.choices()).take().unwrap_or_default();
            let mut all = vec![(String::new(), none.to_owned())];
            all.extend(offered.get().into_iter().map(|choice| (choice.id, choice.name)));
            if all.iter().all(|(id, _)| *id != current) {
                all.push((current.clone(), current.clone()));
            }
            (all, current)
        });
        let choose = move |event| {
            let mut patch = RowPatch::default();
            *field(&mut patch) = Some(event_target_value(&event));
            self.edit(patch);
        };
        view! {
            <label class="pick" title=label>
                {icon(glyph)}
                <select aria-label=label on:change=choose>{move || listed.with(|(all, current)| options(all.clone(), current))}</select>
            </label>
        }
        .into_any()
    }

    fn wait(self) -> AnyView {
        let waits = Memo::new(move |_| self.row.read().as_ref().map(|row| row.waits));
        let drawn = move || {
            self.trouble.track();
            let waits = waits.get()?;
            let is_anothers =
                matches!(waits.reason, Reason::Writing | Reason::Unconfirmed) && !self.typist.read_value().is_writing();
            let confirm = move || {
                button("link", t().confirm_row, self.board.errand, move || {
                    self.board.ask(QueueRequest::Confirm(self.id))
                })
            };
            Some(
                view! { <p class="queue-wait" data-reason=waits.reason.as_str()>{report::waiting(waits)}" "{is_anothers.then(confirm)}</p> },
            )
        };
        drawn.into_any()
    }

    fn rival(self, Rival { id: rival, text }: Rival, version: u64) -> AnyView {
        let choice = move |label, keep| {
            button("button", label, self.board.errand, move || {
                self.board.ask(QueueRequest::Resolve(self.id, Resolution { rival, version, keep }))
            })
        };
        view! {
            <div class="note warning">
                <div>
                    <p>{t().rival_text}</p>
                    <blockquote>{text}</blockquote>
                    <div class="actions">{choice(t().use_rival, Keep::Rival)}{choice(t().keep_both, Keep::Both)}{choice(t().drop_rival, Keep::Row)}</div>
                </div>
            </div>
        }
        .into_any()
    }

    fn failure(self, error: &AppError) -> AnyView {
        if *error != AppError::RowGone {
            return view! { <p class="problem unsaved" role="alert">{t().not_saved}" "{t().error(error)}</p> }
                .into_any();
        }
        let (board, typist) = (self.board, self.typist.get_value());
        let abandon = button("button", t().drop_rival, board.errand, move || typist.abandon());
        let add = button("button", t().add_as_new_row, board.errand, move || {
            let patch =
                RowPatch { text: self.field.get_untracked().map(|field| field.value()), ..untrack(|| self.choices()) };
            let typist = self.typist.get_value();
            board.errand.run(async move {
                board.take(remote::edit_queue(board.agent, QueueRequest::Add(new_id(), patch)).await?);
                typist.abandon();
                Ok(())
            });
        });
        view! { <div class="note warning" role="alert"><div><p>{t().row_went_meanwhile}</p><div class="actions">{add}{abandon}</div></div></div> }.into_any()
    }
}
