//! Signing in, and the first password. These are plain forms, and need no WASM.

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use model::error::{AppError, MIN_PASSWORD_CHARS};

use crate::{
    locales::{Language, language, t},
    ui::{command_box, field},
    urls,
};

#[component]
pub fn SignIn() -> impl IntoView {
    let problem = use_query_map().read_untracked().get("problem").map(|problem| match problem.as_str() {
        "link" => t().link_spent.to_owned(),
        "attempts" => t().error(&AppError::TooManyAttempts),
        _ => t().error(&AppError::WrongPassword),
    });
    let form = view! {
        <form method="post" action=urls().path("/auth/password")>
            {problem.map(|problem| view! { <p class="problem" role="alert">{problem}</p> })}
            <label class="field">
                <span>{t().account_name}</span>
                <input name="name" value="owner" autocomplete="username" autocapitalize="off" required />
            </label>
            {field(t().password, "password", "password", "current-password")}
            <button class="button primary">{t().sign_in}</button>
        </form>
        <p class="hint">{t().no_password_hint}</p>
        {command_box("multiagent login-link".into())}
    };
    gate("MultiAgent", t().tagline, "/login", form.into_any())
}

#[component]
pub fn Welcome() -> impl IntoView {
    let form = view! {
        <form method="post" action=urls().path("/forms/first-password")>
            <label class="field">
                <span>{t().new_password}</span>
                <input name="password" type="password" autocomplete="new-password" minlength=MIN_PASSWORD_CHARS required autofocus />
            </label>
            <button class="button primary">{t().save}</button>
            <a class="button quiet" href=urls().path("/")>{t().later}</a>
        </form>
    };
    gate(t().welcome, t().welcome_hint, "/welcome", form.into_any())
}

fn gate(heading: &'static str, hint: &'static str, path: &'static str, content: AnyView) -> AnyView {
    let (other, name) = match language() {
        Language::English => (Language::Russian, "Русский"),
        Language::Russian => (Language::English, "English"),
    };
    view! {
        <main class="gate">
            <div class="card">
                <span class="logo" aria-hidden="true"></span>
                <h1>{heading}</h1>
                <p class="hint">{hint}</p>
                {content}
            </div>
            <form method="post" action=urls().path("/auth/preferences")>
                <input type="hidden" name="back" value=path />
                <button class="button quiet" name="language" value=other.code() lang=other.code()>{name}</button>
            </form>
        </main>
    }
    .into_any()
}
