//! Closing the dialog. It first waits for what is being saved, and asks if something could not be.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};

use crate::ui::browser;

/// A request that takes longer counts as not saved.
const PATIENCE: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(30);
/// A row or a setting that was refused, or a field that the browser would not let be sent.
const UNSAVED: &str = ".queue :is(.unsaved, .queue-setting .problem, .queue-setting :invalid)";

#[derive(Clone, Copy, Default)]
pub struct Closing {
    /// The saves that are under way.
    saves: RwSignal<u32>,
    pub is_waiting: RwSignal<bool>,
    pub is_asking: RwSignal<bool>,
}

impl Closing {
    /// Runs a save, which goes on even if the dialog has gone.
    pub fn save(self, work: impl Future<Output = ()> + 'static) {
        self.saves.try_update(|count| *count += 1);
        spawn_local(async move {
            work.await;
            self.saves.try_update(|count| *count -= 1);
        });
    }

    pub fn is_all_saved(self) -> bool {
        self.saves.get() == 0
    }

    pub fn attempt(self, close: Callback<()>) {
        if self.is_waiting.get_untracked() {
            return;
        }
        self.is_waiting.set(true);
        // A setting is saved when its field is left.
        if let Some(field) = browser::focused() {
            let _ = field.blur();
            let _ = field.focus();
        }
        spawn_local(async move {
            let is_saving = || self.saves.try_get_untracked().is_some_and(|count| count > 0);
            let mut waited = Duration::ZERO;
            while is_saving() && waited < PATIENCE {
                browser::pause(LOOK_EVERY).await;
                waited += LOOK_EVERY;
            }
            // A refusal is drawn only after its save has ended.
            browser::pause(Duration::ZERO).await;
            if self.is_waiting.is_disposed() {
                return;
            }
            self.is_waiting.set(false);
            if is_saving() || browser::find(UNSAVED).is_some() {
                self.is_asking.set(true);
            } else {
                close.run(());
            }
        });
    }
}
