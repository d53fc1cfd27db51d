//! Three people do random things with four agents. Each must find just the markers that `World::sees` allows.
//! `FAULT_SEED` chooses the steps.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use testkit::{
    Api, Chat, Machine,
    crew::{call, handback, handoff},
    fuzz,
};

use super::team::{Team, begin, markers_found, markers_in, output_of, share, thinking};

const STEPS: usize = 60;
const PEOPLE: [&str; 3] = ["owner", "anna", "boris"];
/// The first and third are the first person's, and the others Anna's.
const AGENTS: [&str; 4] = ["ash", "birch", "cedar", "elm"];

type Person = usize;
type Agent = usize;

fn owner_of(agent: Agent) -> Person {
    agent % 2
}

/// It is on the other machine.
fn handoff_agent_of(agent: Agent) -> Agent {
    (agent + 1) % AGENTS.len()
}

fn called_agent_of(agent: Agent) -> Agent {
    (agent + 3) % AGENTS.len()
}

/// A marker, in a leg of one agent.
#[derive(Clone)]
struct Note {
    marker: String,
    agent: Agent,
    kind: Kind,
    /// The shares that the chat's owner had lost when it was written.
    missed: Vec<Agent>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Thought,
    Recap,
}

#[derive(Clone)]
struct Talk {
    chat: Chat,
    owner: Person,
    private: bool,
    agent: Agent,
    /// The agents that have had a thread in it.
    ran_on: BTreeSet<Agent>,
    /// Shares that were made before this step show it.
    open_since: usize,
    /// The shares of those agents that its owner has lost.
    lost: BTreeSet<Agent>,
    /// For a Call, the chat that made it.
    caller: Option<Chat>,
    notes: Vec<Note>,
}

impl Talk {
    fn note(&mut self, marker: &str, agent: Agent, kind: Kind) {
        let missed = [self.agent, agent].into_iter().filter(|it| self.lost.contains(it)).collect();
        self.notes.push(Note { marker: marker.to_owned(), agent, kind, missed });
        self.ran_on.insert(agent);
    }
}

struct World {
    team: Team,
    agents: Vec<String>,
    /// With the step at which each was made.
    shares: BTreeMap<(Agent, Person), usize>,
    talks: Vec<Talk>,
    step: usize,
}

// The rules.
impl World {
    fn may_prompt(&self, person: Person, agent: Agent) -> bool {
        owner_of(agent) == person || self.shares.contains_key(&(agent, person))
    }

    fn is_open(&self, person: Person, talk: &Talk, agent: Agent) -> bool {
        owner_of(agent) == person || self.shares.get(&(agent, person)).is_some_and(|since| *since < talk.open_since)
    }

    fn sees(&self, person: Person, talk: &Talk, note: &Note) -> bool {
        let on_own_agent = owner_of(note.agent) == person;
        if person == talk.owner {
            return on_own_agent || note.missed.is_empty();
        }
        let has_leg = talk.ran_on.iter().any(|agent| owner_of(*agent) == person);
        let is_shown = self.is_open(person, talk, talk.agent) && self.is_open(person, talk, note.agent);
        !talk.private && (is_shown || (has_leg && on_own_agent))
    }

    fn may_write(&self, person: Person, talk: &Talk) -> bool {
        let is_let_in = person == talk.owner || (!talk.private && self.is_open(person, talk, talk.agent));
        is_let_in && self.may_prompt(person, talk.agent) && talk.caller.is_none()
    }

    fn notes_for(&self, person: Person, talk: &Talk) -> Vec<Note> {
        talk.notes.iter().filter(|note| self.sees(person, talk, note)).cloned().collect()
    }

    fn allowed(&self, person: Person, talks: &[Talk]) -> BTreeSet<String> {
        talks.iter().flat_map(|talk| self.notes_for(person, talk)).map(|note| note.marker).collect()
    }
}

// The steps. Each gives its name, unless the dice chose what cannot be done.
impl World {
    async fn start() -> Self {
        let team = Team::start(Machine::fresh()).await;
        let mut world = Self { team, agents: Vec::new(), shares: BTreeMap::new(), talks: Vec::new(), step: 0 };
        for (agent, name) in AGENTS.iter().enumerate() {
            let team = &world.team;
            let id = if owner_of(agent) == 0 { team.owners_agent(name).await } else { team.annas_agent(name).await };
            world.agents.push(id);
            for person in 0..PEOPLE.len() {
                world.switch_share(agent, person).await;
            }
        }
        for (agent, id) in world.agents.iter().enumerate() {
            let chips = json!([
                {"agent_id": world.agents[handoff_agent_of(agent)], "mode": "handoff"},
                {"agent_id": world.agents[called_agent_of(agent)], "mode": "call"},
            ]);
            world.api(owner_of(agent)).publish(id, chips).await;
        }
        world
    }

    fn api(&self, person: Person) -> &Api {
        [&self.team.app.api, &self.team.anna, &self.team.boris][person]
    }

    fn marker(&self, letter: char) -> String {
        format!("{}{letter}", self.step)
    }

    /// A prompt with this step's message, whose agent thinks this step's thought.
    fn script(&self) -> String {
        format!("zebra{}.\n{}", self.marker('m'), thinking(&self.marker('t')))
    }

    fn note_script(&self, talk: &mut Talk) {
        talk.note(&self.marker('m'), talk.agent, Kind::Message);
        talk.note(&self.marker('t'), talk.agent, Kind::Thought);
    }

    /// Tries each person with each agent, beginning with those that the dice chose, until one can take the step.
    async fn take_step(&mut self, [action, person, agent, talk, detail]: [usize; 5]) -> Option<&'static str> {
        for attempt in 0..PEOPLE.len() * AGENTS.len() {
            if let Some(name) = self.try_step([action, person + attempt, agent + attempt, talk, detail]).await {
                return Some(name);
            }
        }
        None
    }

    async fn try_step(&mut self, [action, person, agent, talk, detail]: [usize; 5]) -> Option<&'static str> {
        let person = person % PEOPLE.len();
        let agent = agent % AGENTS.len();
        if action % 16 < 2 || self.talks.is_empty() {
            return self.begin(person, agent, detail % 3 == 0).await;
        }
        let talk = talk % self.talks.len();
        let owner = self.talks[talk].owner;
        match action % 16 {
            2 | 3 => self.switch_share(agent, person).await,
            4 => self.switch_share(self.talks[talk].agent, owner).await,
            5 | 6 => self.pass(talk, agent).await,
            7 | 8 => self.fork(person, talk, detail).await,
            9 => self.write(person, talk, "call").await,
            10 | 11 => self.write(person, talk, "handoff").await,
            12 => self.show(talk, detail % 2 == 0).await,
            13 => self.delete(talk).await,
            _ => self.write(owner_of(self.talks[talk].agent), talk, "message").await,
        }
    }

    async fn switch_share(&mut self, agent: Agent, person: Person) -> Option<&'static str> {
        if owner_of(agent) == person {
            return None;
        }
        let ends = self.shares.remove(&(agent, person)).is_some();
        if !ends {
            self.shares.insert((agent, person), self.step);
        }
        for talk in self.talks.iter_mut().filter(|talk| talk.owner == person && talk.ran_on.contains(&agent)) {
            if ends {
                talk.lost.insert(agent);
            } else {
                talk.lost.remove(&agent);
                talk.notes.iter_mut().for_each(|note| note.missed.retain(|missed| *missed != agent));
            }
        }
        let people: Vec<_> = self.shares.keys().filter(|share| share.0 == agent).map(|share| PEOPLE[share.1]).collect();
        share(self.api(owner_of(agent)), &self.agents[agent], &people).await;
        Some(if ends { "unshare" } else { "share" })
    }

    fn new_talk(&self, chat: Chat, owner: Person, agent: Agent, private: bool) -> Talk {
        Talk {
            chat,
            owner,
            private,
            agent,
            ran_on: BTreeSet::from([agent]),
            open_since: 0,
            lost: BTreeSet::new(),
            caller: None,
            notes: Vec::new(),
        }
    }

    async fn begin(&mut self, person: Person, agent: Agent, private: bool) -> Option<&'static str> {
        if !self.may_prompt(person, agent) {
            return None;
        }
        let fields = json!({"agent_id": self.agents[agent], "text": self.script(), "private": private});
        let chat = begin(self.api(person), fields).await;
        let mut talk = Talk { open_since: self.step, ..self.new_talk(chat, person, agent, private) };
        self.note_script(&mut talk);
        self.talks.push(talk);
        Some(if private { "private" } else { "begin" })
    }

    async fn write(&mut self, person: Person, index: usize, how: &'static str) -> Option<&'static str> {
        let mut talk = self.talks[index].clone();
        let api = self.api(person);
        if !self.may_write(person, &talk) {
            let refusal =
                api.call(reqwest::Method::POST, &format!("{}/prompts", talk.chat), json!({"text": "x"})).await;
            assert!((400..500).contains(&refusal.0), "{} wrote in {}", PEOPLE[person], talk.chat);
            return None;
        }
        let other = if how == "call" { called_agent_of(talk.agent) } else { handoff_agent_of(talk.agent) };
        let others_script = thinking(&self.marker('s'));
        let tool = match how {
            "message" => String::new(),
            _ if !self.may_prompt(person, other) => return None,
            "call" => call(AGENTS[other], &others_script),
            _ => handoff(AGENTS[other], &format!("{others_script}\n{}", handback("back", Value::Null)), Value::Null),
        };
        api.prompt(&talk.chat, &format!("{}\n{tool}", self.script())).await;
        self.note_script(&mut talk);
        if how == "handoff" {
            talk.note(&self.marker('m'), other, Kind::Message);
            talk.note(&self.marker('s'), other, Kind::Thought);
        }
        api.done(&talk.chat).await;
        if how == "call" {
            let chat = Chat::of(api.list(&format!("{}/subagents", talk.chat)).await.last().unwrap());
            let mut called =
                Talk { caller: Some(talk.chat.clone()), ..self.new_talk(chat, person, other, talk.private) };
            called.note(&self.marker('s'), other, Kind::Thought);
            self.talks.push(called);
        }
        self.talks[index] = talk;
        Some(how)
    }

    async fn pass(&mut self, index: usize, agent: Agent) -> Option<&'static str> {
        let mut talk = self.talks[index].clone();
        if talk.caller.is_some() || talk.agent == agent || !self.may_prompt(talk.owner, agent) {
            return None;
        }
        self.api(talk.owner).post(&format!("{}/pass", talk.chat), json!({"agent_id": self.agents[agent]})).await;
        let told = self.notes_for(talk.owner, &talk);
        talk.agent = agent;
        talk.open_since = 0;
        talk.ran_on.insert(agent);
        for note in told.iter().filter(|note| note.kind == Kind::Message) {
            talk.note(&note.marker, agent, Kind::Recap);
        }
        self.talks[index] = talk;
        Some("pass")
    }

    /// At one of the thoughts that the person sees. The fork's agent then takes a turn.
    async fn fork(&mut self, person: Person, index: usize, choice: usize) -> Option<&'static str> {
        let original = &self.talks[index];
        let mut notes = self.notes_for(person, original);
        let thoughts: Vec<_> = (0..notes.len()).filter(|place| notes[*place].kind == Kind::Thought).collect();
        notes.truncate(thoughts.get(choice % thoughts.len().max(1))? + 1);
        let Note { marker, agent, .. } = notes.last()?.clone();
        if !self.may_write(person, original) || !self.may_prompt(person, agent) {
            return None;
        }
        let api = self.api(person);
        let thought = api.entry_with(&original.chat, "thinking", &format!("zebra{marker}.")).await;
        let chat = api.fork(&original.chat, &thought).await;
        notes.iter_mut().for_each(|note| note.missed.clear());
        let open_since = if agent == original.agent { original.open_since } else { 0 };
        let fork = Talk { notes, open_since, ..self.new_talk(chat, person, agent, original.private) };
        self.talks.push(fork);
        self.write(person, self.talks.len() - 1, "message").await.map(|_| "fork")
    }

    async fn show(&mut self, index: usize, shown: bool) -> Option<&'static str> {
        let talk = &self.talks[index];
        if talk.private || !self.may_write(talk.owner, talk) {
            return None;
        }
        self.api(talk.owner).patch(&talk.chat.to_string(), json!({"shared": shown})).await;
        self.talks[index].open_since = if shown { usize::MAX } else { 0 };
        Some("show or hide")
    }

    async fn delete(&mut self, index: usize) -> Option<&'static str> {
        let talk = self.talks.remove(index);
        assert_eq!(self.api(talk.owner).delete(&talk.chat.to_string()).await, 204);
        self.talks.retain(|other| other.caller.as_ref() != Some(&talk.chat));
        Some("delete")
    }
}

// The checks.
impl World {
    async fn check_exports(&self) {
        for talk in &self.talks {
            for (person, name) in PEOPLE.iter().enumerate() {
                let export = self.api(person).download(&format!("{}/export?format=json", talk.chat)).await;
                let found = markers_in(&export.text().await.unwrap());
                assert_eq!(found, self.allowed(person, std::slice::from_ref(talk)), "{name} in {}", talk.chat);
            }
        }
    }

    async fn check_every_route(&self) {
        let is_about_one_chat = |route: &str| route.contains("/chats/") || route.starts_with("POST");
        let markers: BTreeSet<_> = self.talks.iter().flat_map(|talk| &talk.notes).map(|note| &note.marker).collect();
        let mut found = PEOPLE.map(|_| BTreeSet::new());
        for (index, talk) in self.talks.iter().enumerate() {
            let mut entries = BTreeMap::new();
            for person in 0..PEOPLE.len() {
                let export = format!("{}/export?format=json", talk.chat);
                let (_, export) = self.api(person).call(reqwest::Method::GET, &export, Value::Null).await;
                let seen = export["entries"].as_array().into_iter().flatten();
                entries.extend(seen.map(|entry| (entry["id"].to_string(), entry.clone())));
            }
            let entries: Vec<_> = entries.into_values().collect();
            for (person, found) in found.iter_mut().enumerate() {
                let is_wanted = |route: &str| index == 0 || is_about_one_chat(route);
                found.extend(markers_found(self.api(person), &talk.chat, &entries, is_wanted).await);
            }
        }
        for (person, name) in PEOPLE.iter().enumerate() {
            let allowed = self.allowed(person, &self.talks);
            assert_eq!(found[person], allowed, "{name}, by every route");
            for marker in &markers {
                let hits = self.api(person).list(&format!("/search?q=zebra{marker}")).await;
                assert!(hits.is_empty() || allowed.contains(*marker), "{name} finds {marker}");
                assert!(
                    !hits.is_empty() || !allowed.contains(*marker) || marker.ends_with('m'),
                    "{name} lacks {marker}"
                );
            }
        }
    }
}

#[tokio::test]
async fn each_account_finds_just_what_the_rules_allow() {
    let mut rolls = Vec::new();
    fuzz::cases(|dice| rolls.push([(); 5].map(|()| dice.below(48))));
    let mut world = World::start().await;
    let mut taken = BTreeSet::new();
    let mut spent = [0; AGENTS.len()];
    for roll in rolls.into_iter().take(STEPS) {
        world.step += 1;
        let Some(name) = world.take_step(roll).await else { continue };
        println!("step {}: {name} {roll:?}", world.step);
        taken.insert(name);
        world.check_exports().await;
        for (agent, before) in spent.iter_mut().enumerate() {
            let now = output_of(world.api(owner_of(agent)), &world.agents[agent]).await;
            assert!(now >= *before, "the spend of {} fell from {before} to {now}", AGENTS[agent]);
            *before = now;
        }
        let calls = world.team.model.served().len() as i64;
        assert_eq!(spent.iter().sum::<i64>(), calls * 50, "each model call is in the spend of one agent");
    }
    world.check_every_route().await;
    assert!(taken.len() >= 10, "the steps were only {taken:?}");
}
