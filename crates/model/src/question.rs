//! What an agent asks a person in the middle of a turn.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    choice::Choice,
    error::{AppError, AppResult, MAX_PROMPT_BYTES},
    named_enum,
};

/// By field key: the ids of the chosen options, or the typed text.
pub type Values = BTreeMap<String, Vec<String>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Question {
    pub message: String,
    pub fields: Vec<Field>,
    /// Null while it waits for an answer.
    pub outcome: Option<Reply>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Field {
    pub key: String,
    pub title: String,
    pub description: String,
    pub kind: FieldKind,
    pub options: Vec<Choice>,
    pub required: bool,
}

named_enum!(
    #[derive(Default)]
    FieldKind {
        #[default]
        Text = "text",
        /// Passed on to the agent, and not kept in the chat.
        Secret = "secret",
        Number = "number",
        /// `true`, or nothing.
        Flag = "flag",
        OneOf = "one_of",
        AnyOf = "any_of",
    }
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Answered(BTreeMap<String, Vec<String>>),
    Skipped,
    /// The turn ended before anyone answered.
    Expired,
}

impl Question {
    /// The values without the empty ones, if they answer this question.
    pub fn checked(&self, mut values: Values) -> AppResult<Values> {
        values.values_mut().for_each(|given| given.retain(|value| !value.trim().is_empty()));
        values.retain(|_, given| !given.is_empty());
        if values.values().flatten().map(String::len).sum::<usize>() > MAX_PROMPT_BYTES {
            return Err(AppError::LongPrompt);
        }
        if let Some(key) = values.keys().find(|key| self.fields.iter().all(|field| field.key != **key)) {
            return Err(AppError::Invalid(format!("the question has no field `{key}`")));
        }
        match self.fields.iter().find(|field| !field.accepts(values.get(&field.key).map_or(&[], Vec::as_slice))) {
            Some(field) => Err(AppError::BadAnswer(field.title.clone())),
            None => Ok(values),
        }
    }

    /// The fields that a message answers. A secret is never asked for in a messenger, and a note goes with its options.
    fn asked(&self) -> Vec<&Field> {
        let is_note = |field: &Field| self.fields.iter().any(|other| field.is_note_to(other));
        self.fields.iter().filter(|field| field.kind != FieldKind::Secret && !is_note(field)).collect()
    }

    /// Whether a message needs a line for each of several questions.
    pub fn has_several(&self) -> bool {
        self.asked().len() > 1
    }

    /// With its options, for where there is no form.
    pub fn spelled_out(&self) -> String {
        let mut lines = vec![self.message.clone()];
        for (index, field) in self.asked().into_iter().enumerate() {
            let names = [field.title.as_str(), &field.description];
            let names: Vec<_> = names.into_iter().filter(|name| !name.is_empty() && *name != self.message).collect();
            let number = if self.has_several() { format!("{}. ", index + 1) } else { String::new() };
            lines.push(number + &names.join(" · "));
            lines.extend(field.options.iter().map(|option| format!("• {}", option.name)));
        }
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }

    /// A message as the answer. For several questions it has a line each, which may be numbered, or a dash to skip one.
    pub fn values_from(&self, message: &str) -> Option<Values> {
        let asked = self.asked();
        let mut answers = vec![message];
        if asked.len() > 1 {
            let lines = message.lines().map(str::trim).filter(|line| !line.is_empty());
            answers = lines.enumerate().map(|(index, line)| without_number(line, index + 1)).collect();
        }
        if answers.len() != asked.len() {
            return None;
        }
        let mut values = Values::new();
        for (field, answer) in asked.iter().zip(answers) {
            if asked.len() > 1 && matches!(answer, "-" | "–" | "—") {
                continue;
            }
            match field.values_from(answer) {
                Some(given) => values.insert(field.key.clone(), given),
                None => {
                    let note = self.fields.iter().find(|other| other.is_note_to(field))?;
                    values.insert(note.key.clone(), vec![answer.to_owned()])
                }
            };
        }
        self.checked(values).ok()
    }

    /// For an agent that no longer waits: the question quoted, and the answer.
    pub fn answer_as_message(&self, values: Values) -> AppResult<String> {
        let answered = Self { outcome: Some(Reply::Answered(self.checked(values)?)), ..self.clone() };
        let line = |(title, answer): (&str, String)| match title.is_empty() || title == self.message {
            true => answer,
            false => format!("{title}: {answer}"),
        };
        match answered.answers().into_iter().map(line).collect::<Vec<_>>().join("\n") {
            answers if answers.is_empty() => Err(AppError::BadAnswer(self.message.clone())),
            answers if self.message.is_empty() => Ok(answers),
            answers => Ok(format!("> {}\n\n{answers}", self.message)),
        }
    }

    /// Each answered field's title, and its answer in words.
    pub fn answers(&self) -> Vec<(&str, String)> {
        let Some(Reply::Answered(values)) = &self.outcome else { return Vec::new() };
        let answered = self.fields.iter().filter_map(|field| {
            let name = |id: &String| field.options.iter().find(|it| it.id == *id).map_or(id, |it| &it.name).clone();
            Some((field.title.as_str(), values.get(&field.key)?.iter().map(name).collect::<Vec<_>>().join(", ")))
        });
        answered.collect()
    }
}

/// Takes `2. ` or `2) ` off the second line. The answer `2.5` stays whole.
fn without_number(line: &str, number: usize) -> &str {
    let rest = line.strip_prefix(&number.to_string()).and_then(|rest| rest.strip_prefix(['.', ')']));
    rest.filter(|rest| !rest.starts_with(|c: char| c.is_ascii_digit())).map_or(line, str::trim_start)
}

impl Field {
    /// Whether this is where a person types an answer of their own in place of the other field's options. Claude and
    /// Codex make its key from that field's, and the built-in agent gives it no title.
    fn is_note_to(&self, other: &Self) -> bool {
        let belongs = self.key.starts_with(&format!("{}_", other.key)) || self.title.is_empty();
        self.kind == FieldKind::Text && !self.required && !other.options.is_empty() && belongs
    }

    /// `None` if the answer is not of a kind that this field takes.
    fn values_from(&self, answer: &str) -> Option<Vec<String>> {
        let option_named = |name: &str| {
            let is_named = |option: &&Choice| option.name.to_lowercase() == name.trim().to_lowercase();
            self.options.iter().find(is_named).map(|option| option.id.clone())
        };
        match self.kind {
            FieldKind::OneOf => Some(vec![option_named(answer)?]),
            FieldKind::AnyOf => {
                option_named(answer).map(|id| vec![id]).or_else(|| answer.split(',').map(option_named).collect())
            }
            FieldKind::Flag => match answer.trim().to_lowercase().as_str() {
                "yes" | "да" => Some(vec!["true".to_owned()]),
                "no" | "нет" => Some(Vec::new()),
                _ => None,
            },
            FieldKind::Text | FieldKind::Secret | FieldKind::Number => Some(vec![answer.to_owned()]),
        }
    }

    fn accepts(&self, given: &[String]) -> bool {
        let is_option = |value: &String| self.options.iter().any(|option| option.id == *value);
        match (self.kind, given) {
            (FieldKind::Flag, []) | (FieldKind::Text | FieldKind::Secret, [_]) => true,
            (_, []) => !self.required,
            (FieldKind::Flag, [value]) => value == "true" || value == "false",
            (FieldKind::Number, [value]) => value.trim().parse::<f64>().is_ok_and(f64::is_finite),
            (FieldKind::OneOf, [value]) => is_option(value),
            (FieldKind::AnyOf, values) => values.iter().all(is_option),
            _ => false,
        }
    }
}
