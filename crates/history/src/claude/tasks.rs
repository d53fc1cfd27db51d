//! Newer versions change the to-do list one item at a time. This puts the whole list together again.

use model::entry::Todo;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{json::Loose, tools};

#[derive(Default, Serialize, Deserialize)]
pub struct Tasks(Vec<Task>);

#[derive(Serialize, Deserialize)]
struct Task {
    /// The id of the call that created it, until that call's result gives the real one.
    id: String,
    todo: Todo,
}

impl Tasks {
    /// The list after this call, if it is one that changes the list.
    pub fn apply(&mut self, call_id: &str, tool: &str, input: &Value) -> Option<Vec<Todo>> {
        match tool {
            "TaskCreate" => self.0.push(Task { id: call_id.to_owned(), todo: tools::todo(input) }),
            "TaskUpdate" => {
                let index = self.0.iter().position(|task| input["taskId"] == task.id)?;
                let todo = &mut self.0[index].todo;
                todo.status = input["status"].text().parse().unwrap_or(todo.status);
                if let Some(subject) = input["subject"].owned_text() {
                    todo.text = subject;
                }
                if input["status"] == "deleted" {
                    self.0.remove(index);
                }
            }
            _ => return None,
        }
        Some(self.0.iter().map(|task| task.todo.clone()).collect())
    }

    pub fn learn_id(&mut self, call_id: &str, details: &Value, output: &str) {
        let in_output = || output.strip_prefix("Task #")?.split(' ').next();
        if let Some(index) = self.0.iter().position(|task| task.id == call_id)
            && let Some(id) = details["task"]["id"].some_text().or_else(in_output)
        {
            self.0[index].id = id.to_owned();
        }
    }
}
