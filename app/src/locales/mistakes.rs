//! The interface's words for refused input.

use model::mistake::Mistake;

use super::Strings;

impl Strings {
    pub(super) fn mistake(&self, mistake: Mistake) -> &'static str {
        match mistake {
            Mistake::NoSuchAccount => self.mistake_no_such_account,
            Mistake::TooManyDevices => self.mistake_too_many_devices,
            Mistake::BadDate => self.mistake_bad_date,
            Mistake::LocalMachine => self.mistake_local_machine,
            Mistake::SubagentGone => self.mistake_subagent_gone,
            Mistake::TooManySubagents => self.mistake_too_many_subagents,
            Mistake::SubagentTwice => self.mistake_subagent_twice,
            Mistake::LargeSubagent => self.mistake_large_subagent,
            Mistake::LeavesWorktree => self.mistake_leaves_worktree,
            Mistake::TooManyChats => self.mistake_too_many_chats,
            Mistake::FixedAccount => self.mistake_fixed_account,
            Mistake::PrivateFolder => self.mistake_private_folder,
            Mistake::BadShare => self.mistake_bad_share,
            Mistake::BuiltinCommand => self.mistake_builtin_command,
            Mistake::NeedlessProvider => self.mistake_needless_provider,
            Mistake::TooManyServers => self.mistake_too_many_servers,
            Mistake::BadGrantName => self.mistake_bad_grant_name,
            Mistake::BadGrantPath => self.mistake_bad_grant_path,
            Mistake::UnsettableVariable => self.mistake_unsettable_variable,
            Mistake::BadServer => self.mistake_bad_server,
            Mistake::NoCommitMessage => self.mistake_no_commit_message,
            Mistake::MovedIntoItself => self.mistake_moved_into_itself,
            Mistake::BadWidget => self.mistake_bad_widget,
            Mistake::OpenQuote => self.mistake_open_quote,
            Mistake::LargeConfiguration => self.mistake_large_configuration,
            Mistake::BadTime => self.mistake_bad_time,
            Mistake::BadPeakWindow => self.mistake_bad_peak_window,
            Mistake::NegativeLimit => self.mistake_negative_limit,
            Mistake::TooManyTries => self.mistake_too_many_tries,
            Mistake::BadSilence => self.mistake_bad_silence,
            Mistake::LongJobWait => self.mistake_long_job_wait,
            Mistake::RenamingPartialChat => self.mistake_renaming_partial_chat,
            Mistake::BadTitleLength => self.mistake_bad_title_length,
            Mistake::TooManyWindows => self.mistake_too_many_windows,
            Mistake::LongCheckCommand => self.mistake_long_check_command,
            Mistake::TreeBusy => self.mistake_tree_busy,
            Mistake::TooManyTasks => self.mistake_too_many_tasks,
            Mistake::LargeTask => self.mistake_large_task,
        }
    }
}
