//! What a server wants done differently. "OpenAI-compatible" servers differ, and say how only when they refuse.

use genai::chat::{ChatRequest, ContentPart};

use crate::call::CallError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    /// OpenAI's newer models take tools only through the Responses API, also behind a gateway.
    ResponsesApi,
    /// The model does not reason, or the account may not see how it does.
    NoReasoningAsked,
    /// Groq, Cerebras and Mistral refuse the field in which DeepSeek and Kimi insist on getting their thoughts back.
    /// Anthropic refuses a signed thought once anything before it has changed.
    NoThoughtsSentBack,
}

impl Need {
    pub fn shown_by(error: &CallError) -> Option<Self> {
        let detail = error.detail.to_lowercase();
        let names = |phrases: &[&str]| phrases.iter().any(|phrase| detail.contains(phrase));
        let is_unwanted = names(&["unsupported", "not supported", "not permitted", "unknown", "unrecognized"]);
        if !matches!(error.status, Some(400 | 404 | 422)) {
            None
        } else if names(&["v1/responses"]) {
            Some(Self::ResponsesApi)
        } else if names(&["reasoning summaries", "reasoning.summary", "encrypted content is not supported"]) {
            Some(Self::NoReasoningAsked)
        } else if (names(&["reasoning_content"]) && is_unwanted) || (names(&["signature"]) && names(&["thinking"])) {
            Some(Self::NoThoughtsSentBack)
        } else {
            None
        }
    }
}

pub fn without_thoughts(mut request: ChatRequest) -> ChatRequest {
    let is_thought = |part: &ContentPart| {
        matches!(part, ContentPart::ReasoningContent(_) | ContentPart::ThoughtSignature(_) | ContentPart::Custom(_))
    };
    for message in &mut request.messages {
        message.content = message.content.iter().filter(|part| !is_thought(part)).cloned().collect();
    }
    request
}

#[test]
fn a_refusal_tells_what_to_change() {
    for (status, detail, need) in [
        (400, "To use function tools, use /v1/responses or set reasoning_effort to 'none'.", Some(Need::ResponsesApi)),
        (400, "Your organization must be verified to generate reasoning summaries.", Some(Need::NoReasoningAsked)),
        (400, "'messages.3' : property 'reasoning_content' is unsupported", Some(Need::NoThoughtsSentBack)),
        (400, "messages.1.content.0: Invalid `signature` in `thinking` block", Some(Need::NoThoughtsSentBack)),
        (400, "The reasoning_content in the thinking mode must be passed back to the API.", None),
        (500, "/v1/responses is down", None),
    ] {
        let error = CallError::http(u16::try_into(status).unwrap(), &Default::default(), detail);
        assert_eq!(Need::shown_by(&error), need, "{detail}");
    }
}
