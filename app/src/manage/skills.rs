//! The dialog of an agent's skills: the tree of their files, and what can be done to one.

use gloo_net::http::Request;
use icondata_lu::{LuBookOpen, LuCopy, LuFile, LuFilePlus, LuFolder, LuPencil, LuPlus, LuUpload};
use leptos::{html, prelude::*};
use model::{
    error::{AppError, MAX_ATTACHED_MB},
    ids::AgentId,
    sharing::Access,
    skill::{Expected, MAIN_FILE, SkillAnswer, SkillItem, SkillPath, SkillPlace, SkillRequest},
    text::folder_name,
};

use super::{
    followed, form_end,
    remote::{copy_skill, use_skills},
    remover, skill_editor,
};
use crate::{
    agents::{fetch_agents, name_among},
    locales::{fill, t},
    remote::Problem,
    ui::{Errand, browser, fetched, hint, icon, icon_button, inputs},
    urls,
};

#[derive(Clone, Copy, PartialEq)]
enum Action {
    NewSkill,
    NewFile,
    Move,
    Copy,
}

#[derive(Clone, Copy)]
struct Shelf {
    agent: AgentId,
    places: RwSignal<Vec<SkillPlace>>,
    /// With whether it is a folder.
    chosen: RwSignal<Option<(SkillPath, bool)>>,
    action: RwSignal<Option<Action>>,
    copied: RwSignal<bool>,
    /// Whether a file is being made, moved or removed.
    is_changing: RwSignal<bool>,
    errand: Errand,
}

async fn places_of(agent: AgentId) -> Result<Vec<SkillPlace>, Problem> {
    match use_skills(agent, SkillRequest::List).await? {
        SkillAnswer::Places(places) => Ok(places),
        _ => Err(Problem(AppError::Internal)),
    }
}

impl Shelf {
    fn choose(self, chosen: Option<(SkillPath, bool)>) {
        self.chosen.try_set(chosen);
        self.begin(None);
    }

    fn begin(self, action: Option<Action>) {
        self.action.try_set(action);
        self.copied.try_set(false);
        self.errand.clear();
    }

    /// What is chosen next is there by the time that it is.
    fn ask(self, request: SkillRequest, next: Option<(SkillPath, bool)>) {
        self.is_changing.set(true);
        self.errand.run(async move {
            let changed = self.change(request, next).await;
            self.is_changing.try_set(false);
            changed
        });
    }

    async fn change(self, request: SkillRequest, next: Option<(SkillPath, bool)>) -> Result<(), Problem> {
        use_skills(self.agent, request).await?;
        self.places.try_set(places_of(self.agent).await?);
        self.choose(next);
        Ok(())
    }

    /// The chosen folder, or the one that the chosen file is in, with `name` in it.
    fn beside_chosen(self, name: &str) -> SkillPath {
        let (at, is_folder) = self.chosen.get_untracked().unwrap_or_default();
        let folder = if is_folder { &at.path } else { at.path.rsplit_once('/').map_or("", |(folder, _)| folder) };
        SkillPath { path: if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }, ..at }
    }
}

pub fn dialog(agent: AgentId) -> AnyView {
    followed(
        move || places_of(agent),
        move |places| {
            let chosen = RwSignal::new(None);
            let action = RwSignal::new(None);
            let copied = RwSignal::new(false);
            let is_changing = RwSignal::new(false);
            let errand = Errand::default();
            let shelf = Shelf { agent, places, chosen, action, copied, is_changing, errand };
            // A skill opens at its main file.
            let edited = Memo::new(move |_| {
                let (at, is_folder) = chosen.get()?;
                let items =
                    places.get().into_iter().filter(|place| place.folder == at.place).flat_map(|place| place.items);
                let mut files = items.map(|item| SkillPath { place: at.place.clone(), path: item.path });
                if is_folder {
                    files.find(|file| file.is_main_file() && file.slug() == at.path)
                } else {
                    Some(at.clone())
                }
            });
            view! {
                <div class="shelf">
                    <nav aria-label=t().files>
                        <button class="button" on:click=move |_| shelf.begin(Some(Action::NewSkill))>{icon(LuPlus)}{t().new_skill}</button>
                        {move || places.get().into_iter().map(|place| tree(shelf, place)).collect_view()}
                    </nav>
                    <div class="stack">
                        {move || chosen.get().map(|(at, _)| untrack(|| toolbar(shelf, at)))}
                        {move || action.get().map_or_else(|| errand.problem(), |action| untrack(|| form(shelf, action)))}
                        {move || copied.get().then(|| view! { <p class="note good" role="status">{t().copied}</p> })}
                        {move || (chosen.read().is_none() && action.read().is_none()).then(|| hint(t().skills_hint))}
                        {move || edited.get().map(|at| untrack(|| skill_editor::editor(agent, at, is_changing.into())))}
                    </div>
                </div>
            }
            .into_any()
        },
    )
}

/// Only the chosen skill is unfolded.
fn tree(shelf: Shelf, SkillPlace { folder, items, is_cut }: SkillPlace) -> AnyView {
    let chosen = shelf.chosen.get().map(|(at, _)| at).filter(|at| at.place == folder);
    let row = |SkillItem { path, is_folder }| {
        let (depth, at) = (path.matches('/').count(), SkillPath { place: folder.clone(), path });
        let glyph = if !is_folder {
            LuFile
        } else if depth == 0 {
            LuBookOpen
        } else {
            LuFolder
        };
        let (name, current) = (folder_name(&at.path).to_owned(), (chosen.as_ref() == Some(&at)).then_some("true"));
        (depth == 0 || chosen.as_ref().is_some_and(|chosen| chosen.slug() == at.slug())).then(|| view! {
            <button class="item" data-depth=depth.min(4) aria-current=current on:click=move |_| shelf.choose(Some((at.clone(), is_folder)))>{icon(glyph)}<span>{name}</span></button>
        })
    };
    let (rows, title) = (
        items.into_iter().filter_map(row).collect::<Vec<_>>(),
        if folder.is_empty() { t().own_skills } else { &folder },
    );
    view! { <h3 title=title.to_owned()>{title.to_owned()}</h3>{rows.is_empty().then(|| hint(t().no_skills))}{rows}{is_cut.then(|| hint(t().tree_is_cut))} }.into_any()
}

fn toolbar(shelf: Shelf, at: SkillPath) -> AnyView {
    let (input, path, at) = (NodeRef::<html::Input>::new(), at.path.clone(), StoredValue::new(at));
    let upload = move |_| {
        let Some(input) = input.get_untracked() else { return };
        let files = input.files().into_iter().flat_map(|all| (0..all.length()).filter_map(move |index| all.get(index)));
        let files: Vec<_> = files.map(|file| (shelf.beside_chosen(&file.name()), file)).collect();
        input.set_value("");
        shelf.errand.run(async move {
            for (at, file) in files {
                put(shelf.agent, at, &file).await.map_err(Problem)?;
            }
            Ok(())
        });
    };
    let opener = move |glyph, label, action| icon_button(glyph, label, move |_| shelf.begin(Some(action)));
    view! {
        <header class="file-bar">
            <b>{path}</b>
            {opener(LuFilePlus, t().new_file, Action::NewFile)}
            <input node_ref=input type="file" multiple hidden on:change=upload />
            {icon_button(LuUpload, t().upload_files, move |_| _ = input.get_untracked().map(|input| input.click()))}
            {opener(LuPencil, t().rename_or_move, Action::Move)}
            {opener(LuCopy, t().copy_to_agent, Action::Copy)}
            {remover(shelf.errand, move || shelf.ask(SkillRequest::Remove(at.get_value()), None))}
        </header>
    }
    .into_any()
}

async fn put(agent: AgentId, at: SkillPath, file: &web_sys::File) -> Result<(), AppError> {
    if file.size() > (MAX_ATTACHED_MB << 20) as f64 {
        return Err(AppError::LargeSkill);
    }
    let request = Request::put(&urls().skill_file(agent, &at)).header("if-none-match", "*").body(file);
    let response = request.map_err(|_| AppError::Internal)?.send().await.map_err(|_| AppError::Unreachable)?;
    if response.ok() {
        return Ok(());
    }
    let problem: serde_json::Value =
        serde_json::from_slice(response.text().await.unwrap_or_default().as_bytes()).unwrap_or_default();
    let detail = problem["detail"].as_str().unwrap_or_default();
    let known = [AppError::AlreadyThere(at.path), AppError::NodeOffline, AppError::OutsideFolder];
    Err(known.into_iter().find(|error| error.to_string() == detail).unwrap_or(AppError::Invalid(detail.to_owned())))
}

fn form(shelf: Shelf, action: Action) -> AnyView {
    let (at, is_folder) = shelf.chosen.get_untracked().unwrap_or_default();
    let (field, verb) = match action {
        Action::NewSkill => (inputs::text(t().skill_name, "typed", String::new(), "deploy"), t().create),
        Action::NewFile => (inputs::text(t().file_name, "typed", String::new(), "scripts/check.sh"), t().create),
        Action::Move => (inputs::text(t().new_path, "typed", at.path.clone(), ""), t().save),
        Action::Copy => (targets(shelf.agent, at.slug().to_owned()), t().copy),
    };
    let submit = move |event: web_sys::SubmitEvent| {
        let (typed, at) = (browser::value_of(&browser::submitted(&event), "typed").trim().to_owned(), at.clone());
        let create =
            |at: SkillPath, text| shelf.ask(SkillRequest::Save(at.clone(), text, Expected::Nothing), Some((at, false)));
        match action {
            Action::NewSkill => {
                let slug = typed
                    .to_lowercase()
                    .split([' ', '/'])
                    .filter(|word| !word.is_empty())
                    .collect::<Vec<_>>()
                    .join("-");
                let at = SkillPath { place: String::new(), path: format!("{slug}/{MAIN_FILE}") };
                create(at, format!("---\nname: {slug}\ndescription: {}\n---\n\n", t().skill_template));
            }
            Action::NewFile => create(shelf.beside_chosen(&typed), String::new()),
            Action::Move => {
                let to = SkillPath { path: typed.trim_end_matches('/').to_owned(), ..at.clone() };
                skill_editor::move_drafts(shelf.agent, &at, &to);
                shelf.ask(SkillRequest::Move(at, to.path.clone()), Some((to, is_folder)));
            }
            Action::Copy => shelf.errand.run(async move {
                copy_skill(shelf.agent, at, typed.parse().map_err(|_| Problem(AppError::NotFound))?).await?;
                shelf.begin(None);
                shelf.copied.try_set(true);
                Ok(())
            }),
        }
    };
    view! { <form class="card" on:submit=submit>{field}{form_end(shelf.errand, verb, Box::new(move || shelf.begin(None)))}</form> }.into_any()
}

fn targets(from: AgentId, slug: String) -> AnyView {
    fetched(fetch_agents, move |all| {
        let own = all.iter().filter(|agent| agent.access == Access::Own && agent.id != from);
        let choices: Vec<_> = own.map(|agent| (agent.id.to_string(), name_among(agent, &all))).collect();
        match choices.is_empty() {
            true => hint(t().no_other_agents),
            false => (inputs::select(t().agent, "typed", choices, ""), hint(fill(t().copy_hint, &slug))).into_any(),
        }
    })
}
