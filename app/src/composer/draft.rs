//! What is being written. It is kept in the browser until the hub has it.

use leptos::{html, prelude::*};
use model::{
    chat::{NewPrompt, Upload},
    choice::ChoicePatch,
    error::AppError,
    text::checked_prompt,
};

use crate::{
    remote::Problem,
    ui::{Errand, browser},
};

#[derive(Clone, Copy)]
pub struct Draft {
    key: StoredValue<String>,
    pub(super) field: NodeRef<html::Textarea>,
    pub(super) files: RwSignal<Vec<Upload>>,
    /// The names and sizes of the files that are on their way.
    pub(super) uploading: RwSignal<Vec<(String, u64)>>,
    /// A prompt whose sending failed, with its request id: the hub may have got it all the same.
    unconfirmed: StoredValue<Option<NewPrompt>>,
    /// The choices that go with it.
    pub picked: RwSignal<ChoicePatch>,
    pub errand: Errand,
}

impl Draft {
    pub fn new(name: String) -> Self {
        Self {
            key: StoredValue::new(format!("multiagent draft {name}")),
            field: NodeRef::new(),
            files: RwSignal::default(),
            uploading: RwSignal::default(),
            unconfirmed: StoredValue::default(),
            picked: RwSignal::default(),
            errand: Errand::default(),
        }
    }

    pub fn pick(self, change: impl FnOnce(&mut ChoicePatch)) {
        let Some(key) = self.key.try_get_value() else { return };
        self.picked.update(change);
        let picked = Some(self.picked.get_untracked()).filter(|picked| !picked.is_empty());
        browser::store(
            &format!("{key} choices"),
            &picked.and_then(|it| serde_json::to_string(&it).ok()).unwrap_or_default(),
        );
    }

    /// Notes that a file is on its way. The result takes the upload once it is done, even if the page has been left.
    pub(super) fn await_upload(self, name: String, bytes: u64) -> impl FnOnce(Option<Upload>) {
        let key = self.key.get_value();
        let pending = (name, bytes);
        self.uploading.write().push(pending.clone());
        browser::store(&format!("{key} uploading"), "true");
        move |upload| {
            if upload.is_none() {
                self.errand.fail(AppError::Unreachable);
            }
            let mut files = self.files.try_get_untracked().unwrap_or_else(|| stored(&format!("{key} files")));
            files.extend(upload);
            browser::store(&format!("{key} files"), &serde_json::to_string(&files).unwrap_or_default());
            self.files.try_set(files);
            let left = self.uploading.try_update(|all| {
                all.iter().position(|other| *other == pending).map(|index| all.remove(index));
                all.len()
            });
            if left.unwrap_or(0) == 0 {
                browser::store(&format!("{key} uploading"), "");
            }
        }
    }

    fn text(self) -> Option<String> {
        self.field.try_get_untracked().flatten().map(|field| field.value())
    }

    pub(super) fn is_uploading(self) -> bool {
        !self.uploading.read().is_empty()
    }

    pub(super) fn load(self) {
        let key = self.key.get_value();
        if self.text().is_some_and(|text| text.is_empty()) {
            self.field.get_untracked().inspect(|field| field.set_value(&browser::stored(&key).unwrap_or_default()));
        }
        self.files.set(stored(&format!("{key} files")));
        self.picked.set(stored(&format!("{key} choices")));
        // A reload has cut an upload off, and the prompt must not go without it unnoticed.
        if browser::stored(&format!("{key} uploading")).is_some() {
            self.errand.fail(AppError::UploadGone);
            browser::store(&format!("{key} uploading"), "");
        }
        self.save();
    }

    /// Once the page has been left, what is stored stays as it is.
    pub fn save(self) {
        if let Some((key, text)) = self.key.try_get_value().zip(self.text()) {
            store(&key, &text, &self.files.get_untracked());
        }
    }

    /// The result puts a text and its files before whatever has been typed since, even if the page has been left.
    pub fn restorer(self) -> impl FnOnce(&str, Vec<Upload>) {
        let key = self.key.get_value();
        move |text, mut files| {
            let stored_text = browser::stored(&key).filter(|stored| stored != text);
            let typed = self.text().or(stored_text).filter(|typed| !typed.is_empty());
            let text = typed.map_or(text.to_owned(), |typed| format!("{text}\n\n{typed}"));
            let mut later = self.files.try_get_untracked().unwrap_or_else(|| stored(&format!("{key} files")));
            later.retain(|file| !files.contains(file));
            files.extend(later);
            store(&key, &text, &files);
            self.files.try_set(files);
            self.field.try_get_untracked().flatten().inspect(|field| field.set_value(&text));
        }
    }

    pub fn attached(self) -> Vec<Upload> {
        self.files.get_untracked()
    }

    pub fn send<Work>(self, deliver: impl FnOnce(NewPrompt) -> Work + 'static)
    where
        Work: Future<Output = Result<(), Problem>>,
    {
        let (text, files, key) = (self.text().unwrap_or_default(), self.files.get_untracked(), self.key.get_value());
        if (text.trim().is_empty() && files.is_empty()) || untrack(|| self.is_uploading()) {
            return;
        }
        let attachments: Vec<_> = files.iter().map(|file| file.id).collect();
        let earlier = self
            .unconfirmed
            .write_value()
            .take()
            .filter(|earlier| earlier.text == text && earlier.attachments == attachments);
        let prompt = earlier.unwrap_or_else(|| NewPrompt {
            text,
            attachments,
            request_id: Some(browser::request_id()),
            ..NewPrompt::default()
        });
        self.field.get_untracked().inspect(|field| field.set_value(""));
        self.files.set(Vec::new());
        let restore = self.restorer();
        self.errand.run(async move {
            let result = match checked_prompt(&prompt.text, !files.is_empty()) {
                Ok(_) => deliver(prompt.clone()).await,
                Err(error) => Err(Problem(error)),
            };
            if result.is_err() {
                restore(&prompt.text, files);
                // Sent again unchanged, it keeps its request id.
                self.unconfirmed.try_set_value(Some(prompt));
            } else if self.text().is_some() {
                self.save();
            } else if browser::stored(&key).unwrap_or_default() == prompt.text {
                store(&key, "", &[]);
            }
            result
        });
    }
}

fn store(key: &str, text: &str, files: &[Upload]) {
    browser::store(key, text);
    let files = if files.is_empty() { None } else { serde_json::to_string(files).ok() };
    browser::store(&format!("{key} files"), &files.unwrap_or_default());
}

fn stored<T: serde::de::DeserializeOwned + Default>(key: &str) -> T {
    browser::stored(key).and_then(|json| serde_json::from_slice(json.as_bytes()).ok()).unwrap_or_default()
}
