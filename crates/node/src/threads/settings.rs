//! Finds what the user's own configuration says for one agent in one folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use model::{agent::Permissions, entry::RuleScope, error::AppError, ids::ThreadId};

use crate::{
    Node,
    agents::Profile,
    runtimes::{
        quirks,
        user_settings::{SettingsPlace, UserSettings},
    },
};

impl Node {
    /// `state_folder` is that of the chat's transcript, where it is not the agent's usual one.
    pub(crate) async fn user_settings(
        &self,
        agent: &Profile,
        folder: &str,
        state_folder: Option<&str>,
        permissions: Permissions,
    ) -> Result<UserSettings> {
        let folder = Path::new(folder);
        let project = self.project_of(folder);
        let is_own_folder = project.starts_with(&self.folder);
        let rules = self.store.rules(agent.id).await?;
        let is_trusted = rules.iter().any(|it| matches!(&it.scope, RuleScope::TrustIn(it) if project.starts_with(it)));
        let place = SettingsPlace {
            state_folder: &self.state_folder_of(agent, state_folder).unwrap_or_default(),
            folder,
            project: &project,
            is_vouched_for: is_own_folder || is_trusted,
            env: &self.env_of(agent),
            permissions,
        };
        Ok(quirks(agent.settings.runtime).user_settings(&place))
    }

    /// For a folder in one of our worktrees, the same folder in the project that it was made from.
    pub(super) fn project_of(&self, folder: &Path) -> PathBuf {
        let Ok(inside) = folder.strip_prefix(self.folder.join("worktrees")) else { return folder.to_owned() };
        let below_top: PathBuf = inside.components().skip(2).collect();
        let top = folder.ancestors().nth(below_top.components().count()).unwrap_or(folder);
        let link = std::fs::read_to_string(top.join(".git")).unwrap_or_default();
        // It names `<project>/.git/worktrees/<name>`. The agent can rewrite it, but not the name that leads back here.
        let records = Path::new(link.trim().trim_start_matches("gitdir: "));
        let back = std::fs::read_to_string(records.join("gitdir")).unwrap_or_default();
        match records.ancestors().nth(3).filter(|_| Path::new(back.trim()) == top.join(".git")) {
            Some(project) => project.join(below_top).components().collect(),
            // Nobody has vouched for this place.
            None => PathBuf::from("/"),
        }
    }

    /// By a rule of ours, which can be revoked. The agent's own list of trusted folders is never written.
    pub(crate) async fn trust_folder(&self, thread: ThreadId) -> Result<()> {
        let thread =
            self.store.known_thread(self.store.latest_thread(thread).await?).await?.ok_or(AppError::NotFound)?;
        let project = self.project_of(Path::new(&self.working_folder(&thread).ok_or(AppError::NotFound)?));
        project.parent().context(AppError::NotFound)?;
        self.store.add_rule(thread.agent, &RuleScope::TrustIn(project.display().to_string())).await?;
        self.agents_changed();
        Ok(())
    }
}
