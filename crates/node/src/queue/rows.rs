//! The rows, and how edits from several places merge: row by row and field by field. No IO.

use std::collections::VecDeque;

use model::{
    Millis,
    error::{AppError, AppResult},
    ids::RowId,
    queue::{HOLD_RENEWAL, Keep, MAX_QUEUE_MB, MAX_ROWS, Reason, Resolution, Rival, RowPatch, UNDOABLE_ROWS},
};
use serde::{Deserialize, Serialize};

use crate::skills::Renaming;

const HOLD_LASTS: Millis = HOLD_RENEWAL * 7 / 2;
const REMEMBERED_AS_GONE: usize = 2 * MAX_ROWS;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rows {
    /// In sending order.
    pub all: Vec<Row>,
    /// Each with the row that followed it.
    deleted: VecDeque<(Row, Option<RowId>)>,
    /// So that a repeated `add` does not bring one back.
    gone: VecDeque<RowId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: RowId,
    pub text: String,
    pub model: Option<String>,
    pub skill: Option<String>,
    pub version: u64,
    /// The one editor that has written the text since that version. It need not have heard of its own edits.
    author: Option<(String, u64)>,
    /// Each with its editor and the version that it grew from.
    pub rivals: Vec<((String, u64), Rival)>,
    /// Editors, and when each last said that it is writing.
    holds: Vec<(String, Millis)>,
    /// Editors whose hold a person has ended. An open tab goes on renewing its hold, so only an edit brings it back.
    #[serde(default)]
    overruled: Vec<String>,
}

/// A hold from the future was made under a clock that has since been set back.
fn is_fresh(since: Millis, now: Millis) -> bool {
    (now - since).abs() < HOLD_LASTS
}

impl Row {
    fn new(id: RowId) -> Self {
        Self {
            id,
            text: String::new(),
            model: None,
            skill: None,
            version: 0,
            author: None,
            rivals: Vec::new(),
            holds: Vec::new(),
            overruled: Vec::new(),
        }
    }

    /// Why it must not be sent unattended.
    pub fn unfinished(&self, now: Millis) -> Option<Reason> {
        if !self.rivals.is_empty() {
            Some(Reason::Conflict)
        } else if self.holds.iter().any(|(_, since)| is_fresh(*since, now)) {
            Some(Reason::Writing)
        } else if self.text.trim().is_empty() {
            Some(Reason::Empty)
        } else {
            (!self.holds.is_empty()).then_some(Reason::Unconfirmed)
        }
    }

    fn change(&mut self, RowPatch { text, version, model, skill, editor, hold }: RowPatch, now: Millis) {
        let only_renews = hold == Some(true) && text.is_none() && model.is_none() && skill.is_none();
        if only_renews && self.overruled.contains(&editor) {
            return;
        }
        self.overruled.retain(|other| *other != editor);
        if let Some(text) = text {
            self.write(text, editor.clone(), version.unwrap_or(self.version));
        }
        for (field, value) in [(&mut self.model, model), (&mut self.skill, skill)] {
            *field = value.or(field.take()).filter(|value| !value.is_empty());
        }
        if let Some(hold) = hold {
            // Whoever takes up a row that was left also answers for it.
            self.holds.retain(|(holder, since)| *holder != editor && is_fresh(*since, now));
            self.holds.extend(hold.then_some((editor, now)));
        }
    }

    fn write(&mut self, text: String, editor: String, base: u64) {
        let is_own_line = |(author, since): &(String, u64)| !editor.is_empty() && *author == editor && base >= *since;
        let (goes_on, source) = (self.author.as_ref().is_some_and(is_own_line), (editor.clone(), base));
        self.rivals.retain(|(earlier, rival)| *earlier != source || (editor.is_empty() && rival.text != text));
        if text == self.text {
            return;
        }
        if goes_on || base == self.version {
            self.author = self.author.take().filter(|_| goes_on).or(Some(source));
            (self.text, self.version) = (text, self.version + 1);
        } else {
            let id = RowId::derive(&[&self.id.to_string(), &editor, &base.to_string(), &text]);
            self.rivals.push((source, Rival { id, text }));
        }
    }

    pub fn says_the_same_as(&self, other: &Self) -> bool {
        (self.version, &self.model, &self.skill, &self.rivals)
            == (other.version, &other.model, &other.skill, &other.rivals)
    }

    pub fn follow_skill(&mut self, renaming: &Renaming) {
        if let Some(skill) = &mut self.skill {
            renaming.apply_to_slug(skill);
        }
        if let Some(text) = renaming.applied_to_prompt(&self.text) {
            self.write(text, String::new(), self.version);
        }
    }

    /// For another place in the queue.
    pub fn copy_as(&self, id: RowId, text: String) -> Self {
        Self { text, model: self.model.clone(), skill: self.skill.clone(), ..Self::new(id) }
    }
}

impl Rows {
    pub fn get(&self, id: RowId) -> AppResult<&Row> {
        Ok(&self.all[self.place_of(id)?])
    }

    fn place_of(&self, id: RowId) -> AppResult<usize> {
        self.all.iter().position(|row| row.id == id).ok_or(AppError::RowGone)
    }

    /// A row that is blank, and that nobody writes, is no work.
    pub fn have_work(&self, now: Millis) -> bool {
        self.all.iter().any(|row| row.unfinished(now) != Some(Reason::Empty))
    }

    pub fn add(&mut self, id: RowId, patch: RowPatch, now: Millis) -> AppResult<()> {
        if self.place_of(id).is_err() && !self.gone.contains(&id) {
            self.all.push(Row::new(id));
        }
        self.change(id, patch, now)
    }

    pub fn change(&mut self, id: RowId, patch: RowPatch, now: Millis) -> AppResult<()> {
        let (place, adds_text) = (self.place_of(id)?, patch.text.is_some());
        self.all[place].change(patch, now);
        let texts = self.all.iter().flat_map(|row| row.rivals.iter().map(|(_, it)| &it.text).chain([&row.text]));
        if adds_text && (self.all.len() > MAX_ROWS || texts.map(String::len).sum::<usize>() > MAX_QUEUE_MB << 20) {
            return Err(AppError::QueueFull);
        }
        Ok(())
    }

    pub fn move_before(&mut self, id: RowId, next: Option<RowId>) -> AppResult<()> {
        let (from, to) = (self.place_of(id)?, next.map_or(Ok(self.all.len()), |next| self.place_of(next))?);
        let row = self.all.remove(from);
        self.all.insert(to - usize::from(to > from), row);
        Ok(())
    }

    pub fn take(&mut self, id: RowId) -> AppResult<Row> {
        let row = self.all.remove(self.place_of(id)?);
        self.gone.push_front(id);
        self.gone.truncate(REMEMBERED_AS_GONE);
        Ok(row)
    }

    pub fn delete(&mut self, id: RowId) -> AppResult<()> {
        let next = self.all.get(self.place_of(id)? + 1).map(|next| next.id);
        let row = Row { holds: Vec::new(), ..self.take(id)? };
        self.deleted.push_front((row, next));
        self.deleted.truncate(UNDOABLE_ROWS);
        Ok(())
    }

    pub fn undo(&mut self, id: RowId) -> AppResult<()> {
        let kept = self.deleted.iter().position(|(row, _)| row.id == id);
        let (row, next) = kept.and_then(|place| self.deleted.remove(place)).ok_or(AppError::RowGone)?;
        // If the row after it has been sent, it is overdue.
        self.all.insert(next.map_or(self.all.len(), |next| self.place_of(next).unwrap_or(0)), row);
        Ok(())
    }

    /// With those that can still be brought back.
    pub fn follow_skill(&mut self, renaming: &Renaming) {
        for row in self.all.iter_mut().chain(self.deleted.iter_mut().map(|(row, _)| row)) {
            row.follow_skill(renaming);
        }
    }

    pub fn confirm(&mut self, id: RowId) -> AppResult<()> {
        let place = self.place_of(id)?;
        let row = &mut self.all[place];
        row.overruled.extend(row.holds.drain(..).map(|(editor, _)| editor));
        Ok(())
    }

    /// Only what the person has seen can be thrown away.
    pub fn resolve(&mut self, id: RowId, Resolution { rival, version, keep }: Resolution) -> AppResult<()> {
        let place = self.place_of(id)?;
        let row = &mut self.all[place];
        let seen = row.rivals.iter().position(|(_, it)| it.id == rival && row.version == version);
        let (_, rival) = row.rivals.remove(seen.ok_or(AppError::RowChanged)?);
        match keep {
            Keep::Row => {}
            Keep::Rival => (row.text, row.version, row.author) = (rival.text, row.version + 1, None),
            Keep::Both => {
                let next = row.copy_as(RowId(uuid::Uuid::now_v7()), rival.text);
                self.all.insert(place + 1, next);
            }
        }
        Ok(())
    }
}
