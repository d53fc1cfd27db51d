//! Prompts that wait in the browser for the hub. Any tab may send one, and its request id keeps it to one turn.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use model::{
    chat::{Chat, NewPrompt, Upload},
    error::AppError,
    ids::ChatId,
};
use serde::{Deserialize, Serialize};

use crate::{
    chat::{send_prompt, withdraw_request},
    locales::t,
    remote::Problem,
    ui::browser,
};

pub(super) const PREFIX: &str = "multiagent outbox";
const LATE_AFTER: Duration = Duration::from_millis(800);
const ATTEMPT_LIMIT: Duration = Duration::from_secs(20);
const WITHDRAWAL_LIMIT: Duration = Duration::from_secs(6);
const RETRY_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Unsent {
    key: String,
    pub chat: ChatId,
    pub prompt: NewPrompt,
    pub files: Vec<Upload>,
    /// Most are gone too soon to be worth showing.
    pub is_late: bool,
    /// It then waits for the person, and so do the chat's later ones.
    pub refusal: Option<AppError>,
    /// The person has taken it back. An earlier try may have got through, so the hub is to be told.
    #[serde(default)]
    pub is_withdrawn: bool,
}

#[derive(Clone, Copy)]
pub struct Outbox {
    /// Oldest first.
    pub unsent: RwSignal<Vec<Unsent>>,
    is_sending: StoredValue<bool>,
}

impl Outbox {
    pub fn provide() -> Self {
        let outbox = Self { unsent: RwSignal::default(), is_sending: StoredValue::new(false) };
        provide_context(outbox);
        Effect::new(move || outbox.read());
        browser::listen("storage", move |_| outbox.read());
        outbox
    }

    fn read(self) {
        // A key holds the request's id, which begins with its time.
        let mut keys = browser::stored_keys(PREFIX);
        keys.sort_unstable();
        let all: Vec<Unsent> =
            keys.iter().filter_map(|key| serde_json::from_slice(browser::stored(key)?.as_bytes()).ok()).collect();

        self.unsent.try_maybe_update(|known| (std::mem::replace(known, all.clone()) != all, ()));
    }

    fn save(self, unsent: &Unsent) -> bool {
        let is_saved = browser::store(&unsent.key, &serde_json::to_string(unsent).unwrap_or_default());
        self.read();
        is_saved
    }

    pub fn remove(self, unsent: &Unsent) {
        browser::store(&unsent.key, "");
        self.read();
        self.flush();
    }

    /// Now if it can be done, and else when the hub is back. It is stored first, so that closing the page loses nothing.
    pub async fn send(
        self,
        chat: &Chat,
        prompt: NewPrompt,
        files: Vec<Upload>,
        when_stored: impl FnOnce(),
    ) -> Result<(), Problem> {
        let is_first = self.unsent.read_untracked().iter().all(|other| other.chat != chat.id);
        let key = format!(
            "{PREFIX} {}{}",
            prompt.request_id.as_deref().unwrap_or_default(),
            if chat.private { " private" } else { "" }
        );
        let unsent = Unsent { key, chat: chat.id, prompt, files, is_late: false, refusal: None, is_withdrawn: false };
        if !self.save(&unsent) {
            return send_prompt(chat.id, unsent.prompt).await;
        }
        when_stored();
        let late = Unsent { is_late: true, ..unsent.clone() };
        set_timeout(move || self.change(late), LATE_AFTER);
        match if is_first { attempt(&unsent).await } else { Err(Problem(AppError::Unreachable)) } {
            Err(Problem(AppError::Unreachable)) => self.flush(),
            answer => {
                self.remove(&unsent);
                return answer;
            }
        }
        Ok(())
    }

    /// Gives its attachments back. It fails if the prompt has begun after all. Without a connection, that is said later.
    pub async fn withdraw(self, unsent: &Unsent) -> Result<Vec<Upload>, Problem> {
        // Under a key of its own, which the end of a try that is under way does not remove.
        let key = format!("{} withdrawn", unsent.key);
        let withdrawn = Unsent { key, refusal: None, is_withdrawn: true, ..unsent.clone() };
        browser::store(&unsent.key, "");
        self.save(&withdrawn);
        let answer = super::within(WITHDRAWAL_LIMIT, withdrawal(&withdrawn)).await;
        if answer == Err(Problem(AppError::Unreachable)) {
            self.flush();
            return Ok(withdrawn.files);
        }
        self.remove(&withdrawn);
        Ok(answer?.unwrap_or(withdrawn.files))
    }

    /// Unless it has been sent or withdrawn meanwhile.
    fn change(self, unsent: Unsent) {
        if browser::stored(&unsent.key).is_some() {
            self.save(&unsent);
        }
    }

    pub fn flush(self) {
        let is_due = self.unsent.try_with_untracked(|all| all.iter().any(|it| it.refusal.is_none())) == Some(true);
        if !is_due || std::mem::replace(&mut *self.is_sending.write_value(), true) {
            return;
        }
        spawn_local(async move {
            let mut stuck = Vec::new();
            let next =
                |stuck: &[ChatId]| self.unsent.try_get_untracked()?.into_iter().find(|it| !stuck.contains(&it.chat));
            while let Some(unsent) = next(&stuck) {
                let chat = unsent.chat;
                match if unsent.refusal.is_none() {
                    attempt(&unsent).await
                } else {
                    Err(Problem(AppError::Unreachable))
                } {
                    Ok(()) => {
                        self.remove(&unsent);
                        continue;
                    }
                    Err(Problem(AppError::Unreachable | AppError::SignedOut)) => {}
                    Err(Problem(refusal)) => self.change(Unsent { refusal: Some(refusal), is_late: true, ..unsent }),
                }
                stuck.push(chat);
            }
            if !stuck.is_empty() {
                browser::pause(RETRY_AFTER).await;
            }
            self.is_sending.try_set_value(false);
            if !stuck.is_empty() {
                self.flush();
            }
        });
    }

    /// Those that the hub refused, wherever the person is: their chat may be gone.
    pub fn refusals(self) -> AnyView {
        let notice = move |unsent: Unsent| {
            let reason = t().error(unsent.refusal.as_ref()?);
            if unsent.is_withdrawn {
                let close = move |_| self.remove(&unsent);
                return Some(view! { <p class="offline" role="alert">{t().not_withdrawn}" "{reason}<button class="link" on:click=close>{t().close}</button></p> }.into_any());
            }
            let take = move |event: web_sys::MouseEvent| {
                browser::copy(&unsent.prompt.text, event_target(&event));
                self.remove(&unsent);
            };
            Some(
                view! { <p class="offline" role="alert">{t().not_sent}" "{reason}<button class="link" on:click=take>{t().copy_and_drop}</button></p> }.into_any(),
            )
        };
        (move || self.unsent.get().into_iter().find_map(notice)).into_any()
    }
}

async fn attempt(unsent: &Unsent) -> Result<(), Problem> {
    if unsent.is_withdrawn {
        return super::within(ATTEMPT_LIMIT, withdrawal(unsent)).await.map(drop);
    }
    super::within(ATTEMPT_LIMIT, send_prompt(unsent.chat, unsent.prompt.clone())).await
}

async fn withdrawal(unsent: &Unsent) -> Result<Option<Vec<Upload>>, Problem> {
    withdraw_request(unsent.chat, unsent.prompt.request_id.clone().unwrap_or_default()).await
}
