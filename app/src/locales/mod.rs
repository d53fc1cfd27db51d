//! English and Russian. A string that lacks either language does not compile.

macro_rules! strings {
    ($($name:ident: $english:literal, $russian:literal;)+) => {
        pub struct Strings { $(pub(crate) $name: &'static str,)+ }
        #[cfg(any(feature = "ssr", test))]
        pub static ENGLISH: Strings = Strings { $($name: $english,)+ };
        #[cfg(any(feature = "ssr", test))]
        pub static RUSSIAN: Strings = Strings { $($name: $russian,)+ };

        #[allow(dead_code, reason = "the server's own table never travels")]
        impl Strings {
            /// A page is sent its own language this way, and the WASM holds none.
            pub fn packed(&self) -> String {
                [$(self.$name),+].join("\0")
            }

            pub fn unpacked(packed: &'static str) -> Self {
                let mut all = packed.split('\0');
                let next: &mut dyn FnMut() -> &'static str = &mut || all.next().unwrap_or_default();
                let next = std::hint::black_box(next);
                Self { $($name: next(),)+ }
            }
        }

        #[test]
        fn each_string_is_whole_in_both_languages() {
            $(super::tests::check_pair(stringify!($name), $english, $russian);)+
        }
    };
}

#[cfg(feature = "ssr")]
mod analytics;
mod mistakes;
mod strings;

use model::alert::AlertKind;
use model::error::{
    AppError, MAX_ATTACHED_FILES, MAX_ATTACHED_MB, MAX_DOWNLOAD_MB, MAX_LABEL_CHARS, MAX_NAME_CHARS, MIN_PASSWORD_CHARS,
};
use model::queue::{MAX_QUEUE_MB, MAX_ROWS};
pub use strings::Strings;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    English,
    Russian,
}

impl Language {
    pub fn code(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Russian => "ru",
        }
    }

    /// From a tag such as `ru-RU`.
    pub fn from_tag(tag: &str) -> Option<Self> {
        let code = tag.trim().split('-').next()?;
        [Self::English, Self::Russian].into_iter().find(|language| language.code().eq_ignore_ascii_case(code))
    }

    /// The one that the browser likes best, by its `Accept-Language`.
    pub fn accepted(header: &str) -> Self {
        let weighted = header.rsplit(',').filter_map(|choice| {
            let (tag, weight) = choice.split_once(';').unwrap_or((choice, "q=1"));
            Some((Self::from_tag(tag)?, weight.trim().strip_prefix("q=")?.parse::<f32>().ok().filter(|it| *it > 0.0)?))
        });
        weighted.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(language, _)| language).unwrap_or_default()
    }

    #[cfg(any(feature = "ssr", test))]
    pub fn strings(self) -> &'static Strings {
        match self {
            Self::English => &strings::ENGLISH,
            Self::Russian => &strings::RUSSIAN,
        }
    }

    /// `forms` is the singular and the plural, or in Russian the forms for 1, 2 and 5, with `|` between.
    fn plural(self, forms: &str, count: u64) -> String {
        let index = match (self, count % 10, count % 100) {
            (Self::English, ..) => usize::from(count != 1),
            (Self::Russian, _, 11..=14) => 2,
            (Self::Russian, 1, _) => 0,
            (Self::Russian, 2..=4, _) => 1,
            (Self::Russian, ..) => 2,
        };
        fill(forms.split('|').nth(index).unwrap_or(forms), count)
    }
}

/// A page keeps its language until it is loaded again.
pub fn language() -> Language {
    #[cfg(feature = "ssr")]
    return leptos::prelude::with_context(|visit: &crate::shell::Visit| visit.language).unwrap_or_default();
    #[cfg(not(feature = "ssr"))]
    {
        static LANGUAGE: std::sync::LazyLock<Language> = std::sync::LazyLock::new(|| {
            let tag = leptos::prelude::document().document_element().and_then(|html| html.get_attribute("lang"));
            tag.as_deref().and_then(Language::from_tag).unwrap_or_default()
        });
        *LANGUAGE
    }
}

#[cfg(feature = "ssr")]
pub fn t() -> &'static Strings {
    language().strings()
}

/// Set before the page is brought to life.
#[cfg(not(feature = "ssr"))]
pub static OF_PAGE: std::sync::OnceLock<Strings> = std::sync::OnceLock::new();

#[cfg(not(feature = "ssr"))]
#[inline(never)]
pub fn t() -> &'static Strings {
    OF_PAGE.get().expect("the strings are loaded first")
}

#[cfg(feature = "ssr")]
pub fn analytics_words() -> &'static analytics::Strings {
    if language() == Language::Russian { &analytics::RUSSIAN } else { &analytics::ENGLISH }
}

/// Puts a value where the first `{}` stands.
pub fn fill(template: &str, value: impl ToString) -> String {
    template.replacen("{}", &value.to_string(), 1)
}

pub fn plural(forms: &str, count: u64) -> String {
    language().plural(forms, count)
}

impl Strings {
    /// A private chat has no `subject`.
    pub fn alert(&self, kind: AlertKind, subject: Option<&str>) -> String {
        let template = match kind {
            AlertKind::Finished => self.alert_finished,
            AlertKind::NeedsYou => self.alert_needs_you,
            AlertKind::Failed => self.alert_failed,
            AlertKind::Message => "{}",
            AlertKind::QueuePaused => self.queue_needs_you,
            AlertKind::MachineOffline => self.alert_offline,
        };
        fill(template, subject.unwrap_or(self.private_chat))
    }

    /// Its title and its text.
    pub fn test_alert(&self) -> [&'static str; 2] {
        [self.test_alert, self.test_alert_text]
    }

    pub fn error(&self, error: &AppError) -> String {
        match error {
            AppError::SignedOut => self.error_signed_out,
            AppError::WrongPassword => self.error_wrong_password,
            AppError::TooManyAttempts => self.error_too_many_attempts,
            AppError::ShortPassword => return fill(self.error_short_password, MIN_PASSWORD_CHARS),
            AppError::AdminOnly => self.error_admin_only,
            AppError::NotFound => self.error_not_found,
            AppError::EmptyPrompt => self.error_empty_prompt,
            AppError::LongPrompt => self.error_long_prompt,
            AppError::BadName => return fill(self.error_bad_name, MAX_NAME_CHARS),
            AppError::BadPrice => self.error_bad_price,
            AppError::BadCommand => self.error_bad_command,
            AppError::NoSuchFolder(folder) => return fill(self.error_no_such_folder, folder),
            AppError::SubagentChat => self.subagent_read_only,
            AppError::AlreadyAnswered => self.error_already_answered,
            AppError::AlreadyStarted => self.error_already_started,
            AppError::InTerminal => self.in_terminal_why,
            AppError::BadCursor => self.error_bad_cursor,
            AppError::BadLabel => return fill(self.error_bad_name, MAX_LABEL_CHARS),
            AppError::LabelExists => self.error_label_exists,
            AppError::NoSuchSkill(slug) => return fill(self.error_no_such_skill, slug),
            AppError::BadAddress(address) => return fill(self.error_bad_address, address),
            AppError::BadVariable(line) => return fill(self.error_bad_variable, line),
            AppError::BadKey => self.error_bad_key,
            AppError::NoModel => self.error_no_model,
            AppError::BadAnswer(field) => return fill(self.error_bad_answer, field),
            AppError::LargeAttachments => {
                return fill(&fill(self.error_large_attachments, MAX_ATTACHED_FILES), MAX_ATTACHED_MB);
            }
            AppError::UploadGone => self.error_upload_gone,
            AppError::LargeFile => return fill(self.error_large_file, MAX_DOWNLOAD_MB),
            AppError::OutsideFolder => self.error_outside_folder,
            AppError::Busy => self.error_busy,
            AppError::NothingToRetry => self.error_nothing_to_retry,
            AppError::AgentRemoved => self.agent_was_removed,
            AppError::NotARepository => self.no_repository,
            AppError::Git(detail) => return format!("git: {detail}"),
            AppError::Uncommitted => self.error_uncommitted,
            AppError::Unmerged => self.error_unmerged,
            AppError::ChangesMoved => self.error_changes_moved,
            AppError::IgnoredFiles(files) => return fill(self.error_ignored_files, files),
            AppError::Conflict(files) => return fill(self.error_conflict, files),
            AppError::ReadOnly => self.read_only_chat,
            AppError::OwnerOnly => self.error_owner_only,
            AppError::NameTaken => self.error_name_taken,
            AppError::PrivateChatsOff => self.private_off,
            AppError::NotInPrivate => self.error_not_in_private,
            AppError::NoSandbox(reason) => return fill(self.sandbox_missing, reason),
            AppError::ForbiddenFolder(folder) => return fill(self.error_forbidden_folder, folder),
            AppError::RowGone => self.error_row_gone,
            AppError::RowChanged => self.error_row_changed,
            AppError::QueueFull => return fill(&fill(self.error_queue_full, MAX_ROWS), MAX_QUEUE_MB),
            AppError::NoFolder => self.queue_needs_folder,
            AppError::BadTimezone(name) => return fill(self.error_bad_timezone, name),
            AppError::HandedOff => self.error_handed_off,
            AppError::BadVariableName(name) => return fill(self.error_bad_variable_name, name),
            AppError::FileChanged => self.error_file_changed,
            AppError::AlreadyThere(name) => return fill(self.error_already_there, name),
            AppError::LargeSkill => return fill(self.error_large_skill, MAX_ATTACHED_MB),
            AppError::BadJson(line) => return fill(self.error_bad_json, line),
            AppError::NoServers => self.error_no_servers,
            AppError::UnsupportedServer(name, need) => return fill(&fill(self.error_unsupported_server, name), need),
            AppError::BadServerName => self.error_bad_server_name,
            AppError::BadHeader(line) => return fill(self.error_bad_header, line),
            AppError::SecretAgain => self.error_secret_again,
            AppError::BadCron(_) => self.error_bad_cron,
            AppError::BadPattern(reason) => return fill(self.error_bad_pattern, reason),
            AppError::EmptyTask => self.error_empty_task,
            AppError::TaskRunning => self.error_task_running,
            AppError::BadToken => self.error_bad_token,
            AppError::NotPublished => self.error_not_published,
            AppError::NotForGuests(name) => return fill(self.error_not_for_guests, name),
            AppError::LongGuestPrompt => return fill(self.error_long_guest_prompt, model::widget::MAX_GUEST_CHARS),
            AppError::SlowDown => self.error_slow_down,
            AppError::Unavailable => self.error_unavailable,
            AppError::DiskFull => self.error_disk_full,
            AppError::LongRecording => return fill(self.error_long_recording, MAX_ATTACHED_MB),
            AppError::Transcription(detail) => return fill(self.error_transcription, detail),
            AppError::NotRevoked => self.error_not_revoked,
            AppError::JobGoesOn => self.error_job_goes_on,
            AppError::NodeOffline => self.error_node_offline,
            AppError::Mistake(mistake, value) => return fill(self.mistake(*mistake), value),
            AppError::Invalid(detail) => return fill(self.error_invalid, detail),
            AppError::Unreachable => self.error_unreachable,
            AppError::Internal => self.error_internal,
        }
        .to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Names that are not translated.
    const SAME_IN_BOTH: [&str; 3] = ["group_mark", "prompts", "autosend"];

    pub fn check_pair(name: &str, english: &str, russian: &str) {
        let has_cyrillic = |text: &str| text.chars().any(|c| ('А'..='я').contains(&c));
        assert!(!english.is_empty() && !has_cyrillic(english), "{name} is not English");
        assert!(
            has_cyrillic(russian) || !russian.contains(char::is_alphabetic) || SAME_IN_BOTH.contains(&name),
            "{name} is not Russian"
        );
        let slots = |text: &str| text.split('|').map(|form| form.matches("{}").count()).collect::<Vec<_>>();
        let (english, russian) = (slots(english), slots(russian));
        let is_plural =
            english.len() == 2 && russian.len() == 3 && english.iter().chain(&russian).all(|it| *it == english[0]);
        assert!(english == russian || is_plural, "{name} takes other values in Russian");
    }

    #[test]
    fn russian_plurals_follow_the_last_digits() {
        let chats = [1, 2, 5, 11, 21, 112].map(|count| Language::Russian.plural(strings::RUSSIAN.chat_count, count));
        assert_eq!(chats, ["1 чат", "2 чата", "5 чатов", "11 чатов", "21 чат", "112 чатов"]);
    }

    #[test]
    fn the_queue_is_counted_in_the_products_words() {
        let counts = [1, 2, 5, 21].map(|count| Language::Russian.plural(strings::RUSSIAN.queue_count, count));
        assert_eq!(
            counts,
            ["1 промпт", "2 промпта", "5 промптов", "21 промпт"].map(|it| format!("{it}, сначала — нижние"))
        );
    }

    #[test]
    fn the_browsers_best_known_language_wins() {
        assert_eq!(Language::accepted("ru-RU,ru;q=0.9,en;q=0.8"), Language::Russian);
        assert_eq!(Language::accepted("de, en;q=0.5, RU;q=0.7"), Language::Russian);
        assert_eq!(Language::accepted("en,ru"), Language::English);
        assert_eq!(Language::accepted("ru;q=0, fr"), Language::English);
    }
}
