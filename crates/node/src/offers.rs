//! What can be chosen for a chat before it starts. A runtime gives its lists only in a session, so one is opened to ask.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Result;
use model::{
    choice::{Catalogue, Choice, ChoicePatch, Choices, Offer, take_skill_slug},
    entry::Failure,
    ids::AgentId,
    link::{Preparation, Prepared},
};
use tokio::sync::watch;

use crate::{
    Node,
    acp::Session,
    agents::Profile,
    locked,
    skills::{self, Skill},
};

const FRESH_FOR: Duration = Duration::from_secs(6 * 3600);
const FAILURE_STANDS_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Probes {
    by_agent: Mutex<HashMap<AgentId, watch::Receiver<Option<Probed>>>>,
    /// These processes are outside the cap, so there is only one.
    running: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct Probed {
    at: Instant,
    failure: Option<Failure>,
}

impl Probes {
    pub fn forget(&self, agent: AgentId) {
        locked(&self.by_agent).remove(&agent);
    }
}

impl Node {
    pub(crate) async fn offer(self: &Arc<Self>, agent: AgentId, folder: Option<String>, wait: bool) -> Result<Offer> {
        let profile = self.agents.get(agent)?;
        let usual_folder = self.folder_for(&profile, None).or_else(|_| self.folder_for(&profile, Some("~".into())))?;
        let mut probe = self.probe(&profile, &usual_folder);
        if wait {
            let _ = probe.wait_for(Option::is_some).await;
        }
        let (profile, probed) = (self.agents.get(agent)?, probe.borrow().clone());
        let folder = self.folder_for(&profile, folder).unwrap_or(usual_folder);
        let skills = self.skills(&profile, Path::new(&folder));
        let mut catalogue = profile.state.catalogue.clone();
        // The runtime was asked in another folder, and perhaps before its configuration changed.
        let configured = self.user_settings(&profile, &folder, None, profile.settings.permissions).await?.mode;
        let is_offered = |mode: &String| catalogue.modes.iter().any(|offered| offered.id == *mode);
        catalogue.usual.mode = configured.filter(is_offered).or(catalogue.usual.mode);
        // Runtimes list the skills of their own folders among their commands.
        catalogue.commands.retain(|command| skills::find(&skills, command.id.trim_start_matches('$')).is_err());
        let choice = |skill: &Skill| Choice {
            id: skill.slug.clone(),
            name: skill.slug.clone(),
            description: skill.description.clone(),
        };
        Ok(Offer {
            catalogue,
            defaults: defaults(&profile, &skills),
            skills: skills.iter().map(choice).collect(),
            loading: probed.is_none(),
            failure: probed.and_then(|probed| probed.failure),
        })
    }

    fn probe(self: &Arc<Self>, profile: &Arc<Profile>, folder: &str) -> watch::Receiver<Option<Probed>> {
        let mut probes = locked(&self.probes.by_agent);
        let stands = |it: &Probed| it.at.elapsed() < if it.failure.is_some() { FAILURE_STANDS_FOR } else { FRESH_FOR };
        if let Some(known) = probes.get(&profile.id).filter(|probe| probe.borrow().as_ref().is_none_or(stands)) {
            return known.clone();
        }
        let (done, probe) = watch::channel(None);
        probes.insert(profile.id, probe.clone());
        let (node, profile, folder) = (self.clone(), profile.clone(), folder.to_owned());
        tokio::spawn(async move {
            let failure = match node.ask_runtime(&profile, &folder).await {
                Ok(catalogue) => node.learn_catalogue(profile.id, catalogue).await.map(|()| None).unwrap_or_default(),
                Err(failure) => Some(failure),
            };
            done.send_replace(Some(Probed { at: Instant::now(), failure }));
            node.agents_changed();
        });
        probe
    }

    async fn ask_runtime(&self, profile: &Profile, folder: &str) -> Result<Catalogue, Failure> {
        let _alone = self.probes.running.lock().await;
        let mut launch =
            self.launch_of(profile, folder, self.state_folder_of(profile, None).as_deref(), None, false).await?;
        launch.mcp_servers.clear();
        let user_settings = self.user_settings(profile, folder, None, launch.permissions).await.unwrap_or_default();
        let mut session = Session::launch(launch, user_settings, Default::default()).await?;
        session.open_new().await?;
        session.wait_for_commands().await;
        let catalogue = session.options.catalogue();
        session.discard().await;
        Ok(catalogue)
    }

    async fn learn_catalogue(&self, agent: AgentId, catalogue: Catalogue) -> Result<()> {
        self.change_agent(agent, |profile| {
            profile.state.catalogue = catalogue;
            Ok(())
        })
        .await
    }

    /// A mode is not carried over: one that asks for nothing is a choice for one chat.
    pub(crate) async fn remember_choices(&self, agent: AgentId, patch: &ChoicePatch) -> Result<()> {
        self.change_agent(agent, |profile| {
            let last = &mut profile.state.last_chosen;
            *last = Choices { mode: None, ..patch.applied_to(last.clone()) };
            Ok(())
        })
        .await
    }

    /// Settles a new chat's folder, choices and first words, and notes the state that its folder begins in.
    pub(crate) async fn prepare_chat(&self, asked: Preparation) -> Result<Prepared> {
        let profile = self.agents.get(asked.agent)?;
        if let Some(reason) = asked.private.then(|| self.why_not_private(profile.settings.runtime)).flatten() {
            return Err(model::error::AppError::NoSandbox(reason).into());
        }
        let folder =
            (!asked.private).then(|| self.folder_asked_for(&profile, asked.folder, asked.is_guest)).transpose()?;
        let skills = self.skills_for(&profile, folder.as_deref().unwrap_or_default(), asked.private);
        let mut choices = asked.choices.applied_to(defaults(&profile, &skills));
        choices.model = choices.model.or(profile.settings.model.clone());
        choices.skill =
            choices.skill.map(|slug| skills::find(&skills, &slug).map(|skill| skill.slug.clone())).transpose()?;
        let mut text = asked.text;
        if let Some((slug, rest)) = take_skill_slug(&text, skills.iter().map(|skill| skill.slug.as_str())) {
            (choices.skill, text) = (Some(slug.to_owned()), rest);
        }
        let Some(project) = &folder else { return Ok(Prepared { folder, worktree: None, choices, text }) };
        let worktree = match asked.worktree {
            true => Some(self.add_worktree(asked.chat, project).await?),
            false => None,
        };
        self.record_baseline(asked.chat, worktree.as_ref().unwrap_or(project)).await;
        if !asked.is_guest {
            self.remember_choices(profile.id, &asked.choices).await?;
        }
        Ok(Prepared { folder, worktree, choices, text })
    }
}

/// A skill of another project, or one that was deleted, is left out.
pub fn defaults(profile: &Profile, skills: &[Skill]) -> Choices {
    let last = profile.state.last_chosen.clone();
    Choices {
        model: last.model.or(profile.settings.model.clone()),
        skill: last.skill.and_then(|slug| Some(skills::find(skills, &slug).ok()?.slug.clone())),
        ..last
    }
}
