//! A session's model, effort, mode and commands. ACP has an older and a newer way to tell and set them.

use history::json::Loose;
use model::choice::{Catalogue, Choice, Choices};
use serde_json::{Value, json};

use crate::runtimes::Quirks;

const MODEL: &str = "model";
const EFFORT: &str = "thought_level";
const MODE: &str = "mode";
/// Codex keeps plan mode apart from its other modes. People see one list.
const PLANNING: &str = "collaboration_mode";

#[derive(Default)]
pub struct Options {
    /// The older `models` and `modes` are brought into the form of `configOptions`, with no `id`.
    all: Vec<Value>,
    pub commands: Option<Vec<Choice>>,
}

/// A request that sets an option.
pub struct Setting {
    pub method: &'static str,
    pub params: Value,
    category: &'static str,
    value: String,
}

impl Options {
    /// From the answer to a request, or from an update.
    pub fn observe(&mut self, message: &Value, quirks: &dyn Quirks) {
        if let Some(options) = message["configOptions"].as_array() {
            self.all.retain(|old| old["id"].is_null() && options.iter().all(|new| new["category"] != old["category"]));
            self.all.extend(options.iter().cloned());
        }
        let older = [
            (MODEL, &message["models"]["currentModelId"], &message["models"]["availableModels"]),
            (MODE, &message["modes"]["currentModeId"], &message["modes"]["availableModes"]),
        ];
        for (category, current, options) in older {
            if current.is_string() && self.option(category).is_null() {
                self.all.push(json!({"category": category, "currentValue": current, "options": options}));
            }
        }
        if let Some(mode) = quirks.announced_mode(message).filter(|mode| self.offers(MODE, mode)) {
            self.set(MODE, mode);
        }
        if let Some(commands) = message["availableCommands"].as_array() {
            self.commands = Some(commands.iter().map(choice).collect());
        }
    }

    fn option(&self, category: &str) -> &Value {
        self.all.iter().find(|option| option["category"] == category).unwrap_or(&Value::Null)
    }

    fn current(&self, category: &str) -> Option<String> {
        self.option(category)["currentValue"].owned_text()
    }

    /// Options may stand in groups.
    fn items(&self, category: &str) -> impl Iterator<Item = &Value> {
        let listed = self.option(category)["options"].items().iter();
        listed.flat_map(|item| item["options"].as_array().map_or(std::slice::from_ref(item), Vec::as_slice))
    }

    fn offers(&self, category: &str, value: &str) -> bool {
        self.items(category).any(|item| choice(item).id == value)
    }

    fn set(&mut self, category: &str, value: &str) {
        if let Some(option) = self.all.iter_mut().find(|option| option["category"] == category) {
            option["currentValue"] = value.into();
        }
    }

    pub fn model(&self) -> Option<String> {
        self.current(MODEL)
    }

    pub fn mode(&self) -> Option<String> {
        self.current(PLANNING).filter(|planning| planning != "default").or_else(|| self.current(MODE))
    }

    /// The mode that it is in apart from planning.
    pub fn base_mode(&self) -> Option<String> {
        self.current(MODE)
    }

    pub fn chosen(&self) -> Choices {
        Choices { model: self.model(), effort: self.current(EFFORT), mode: self.mode(), skill: None }
    }

    pub fn catalogue(&self) -> Catalogue {
        let list = |category| self.items(category).map(choice).collect::<Vec<_>>();
        let own_efforts = |model: &Value| {
            let efforts = model["_meta"]["jetbrains"]["air"]["reasoningEfforts"]["values"].as_array()?;
            Some((choice(model).id, efforts.iter().map(choice).collect()))
        };
        Catalogue {
            models: list(MODEL),
            efforts: list(EFFORT),
            efforts_by_model: self.items(MODEL).filter_map(own_efforts).collect(),
            modes: list(MODE).into_iter().chain(list(PLANNING).into_iter().filter(|it| it.id != "default")).collect(),
            commands: self.commands.clone().unwrap_or_default(),
            usual: self.chosen(),
        }
    }

    /// A runtime may take a model that it does not list.
    pub fn for_model(&self, model: &str) -> Option<Setting> {
        self.setting(MODEL, model)
    }

    /// Nothing if the model has no such effort.
    pub fn for_effort(&self, effort: &str) -> Option<Setting> {
        self.setting(EFFORT, effort).filter(|_| self.offers(EFFORT, effort))
    }

    pub fn for_mode(&self, mode: &str) -> Vec<Setting> {
        if mode != "default" && self.offers(PLANNING, mode) {
            // Planning is only an instruction to the model. The mode beneath it is what keeps it from writing.
            let read_only = self.setting(MODE, "read-only").filter(|_| self.offers(MODE, "read-only"));
            return self.setting(PLANNING, mode).into_iter().chain(read_only).collect();
        }
        let leave_planning = self.setting(PLANNING, "default").filter(|_| self.offers(PLANNING, "default"));
        self.setting(MODE, mode).into_iter().chain(leave_planning).collect()
    }

    fn setting(&self, category: &'static str, value: &str) -> Option<Setting> {
        let option = self.option(category);
        let (method, params) = match (&option["id"], category) {
            (Value::Null, MODEL) => ("session/set_model", json!({"modelId": value})),
            (Value::Null, _) => ("session/set_mode", json!({"modeId": value})),
            (id, _) => ("session/set_config_option", json!({"configId": id, "value": value})),
        };
        (option["currentValue"] != value).then(|| Setting { method, params, category, value: value.to_owned() })
    }

    pub fn confirm(&mut self, setting: &Setting) {
        self.set(setting.category, &setting.value);
    }
}

fn choice(item: &Value) -> Choice {
    let id = item.as_str().or(item.first_text(&["value", "modelId", "id", "name"])).unwrap_or_default();
    let description = model::text::one_line(item["description"].text(), 160);
    Choice { id: id.to_owned(), name: item["name"].some_text().unwrap_or(id).to_owned(), description }
}
