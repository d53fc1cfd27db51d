//! The connection test.

use std::time::Duration;

use genai::chat::{ChatOptions, ChatRequest, Tool};
use model::provider::{FaultCause, Provider, ProviderFault, ProviderReport};
use serde_json::json;

use crate::{
    call::{CallError, NO_TOOLS},
    endpoint::Endpoint,
};

const LIST_LIMIT: Duration = Duration::from_secs(15);
/// A local server first loads the model.
const ANSWER_LIMIT: Duration = Duration::from_secs(90);

/// Lists the models, and asks `model` for a few tokens. Some servers answer although they have no list.
pub async fn check(provider: Provider, model: Option<&str>) -> ProviderReport {
    let mut report = ProviderReport::default();
    let checked = async {
        let endpoint = Endpoint::new(provider)?;
        match endpoint.models(LIST_LIMIT).await {
            Ok(listed) => report.models = listed.into_iter().map(|model| model.choice).collect(),
            Err(error) if model.is_none() || error.status.is_none() => return Err(error),
            Err(_) => {}
        }
        let Some(model) = model else { return Ok(()) };
        let call = ask_as_a_chat_would(&endpoint, model);
        let silent = |_| CallError::new(FaultCause::Timeout, &format!("no answer in {} s", ANSWER_LIMIT.as_secs()));
        tokio::time::timeout(ANSWER_LIMIT, call).await.map_err(silent)?
    };
    let fault = checked.await.err().map(|error| ProviderFault { cause: error.cause, detail: error.to_string() });
    ProviderReport { fault, ..report }
}

/// With a tool, since some APIs answer a bare question and refuse every request of a chat.
async fn ask_as_a_chat_would(endpoint: &Endpoint, model: &str) -> Result<(), CallError> {
    let ask = |request| endpoint.call(model, request, ChatOptions::default().with_max_tokens(16), drop);
    let question = ChatRequest::from_user("Say OK.");
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    let tool = Tool::new("read_file").with_description("Read a text file.").with_schema(schema);
    match ask(question.clone().with_tools([tool])).await {
        Err(error) if error.mentions(&NO_TOOLS) => ask(question).await.map(drop),
        answered => answered.map(drop),
    }
}
