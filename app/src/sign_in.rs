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
    if !token().is_empty() {
        return link_button();
    }
    // Only the server knows it, and hydration leaves the attribute as it was sent.
    #[cfg(feature = "ssr")]
    let name = expect_context::<crate::shell::Visit>().last_name;
    #[cfg(not(feature = "ssr"))]
    let name = None;
    let name = name.filter(|name: &String| !name.is_empty()).unwrap_or("owner".into());
    let form = view! {
        <form method="post" action=urls().path("/auth/password")>
            {problem()}
            <input type="hidden" name="next" value=next_page() />
            <label class="field">
                <span>{t().account_name}</span>
                <input name="name" value=name autocomplete="username" autocapitalize="off" required />
            </label>
            {field(t().password, "password", "password", "current-password")}
            <button class="button primary">{t().sign_in}</button>
        </form>
        {single_sign_on("next", next_page())}
        <p class="hint">{t().no_password_hint}</p>
        {command_box("multiagent login-link".into())}
    };
    gate("MultiAgent", t().tagline, "/login", form.into_any())
}

/// What a one-time link opens. Only the button spends the link.
fn link_button() -> AnyView {
    let form = view! {
        <form method="post" action=urls().path("/auth/link")>
            <input type="hidden" name="token" value=token() />
            <button class="button primary" autofocus>{t().sign_in}</button>
        </form>
    };
    gate("MultiAgent", t().link_works_once, "/login", form.into_any())
}

fn next_page() -> Option<String> {
    use_query_map().read_untracked().get("next")
}

#[component]
pub fn Join() -> impl IntoView {
    let form = view! {
        <form method="post" action=urls().path("/auth/invitation")>
            {problem()}
            <input type="hidden" name="token" value=token() />
            {field(t().account_name, "name", "text", "username")}
            <label class="field">
                <span>{t().new_password}</span>
                <input name="password" type="password" autocomplete="new-password" minlength=MIN_PASSWORD_CHARS required />
            </label>
            <button class="button primary">{t().create_account}</button>
        </form>
        {single_sign_on("token", Some(token()))}
    };
    gate(t().invited, t().invited_hint, "/join", form.into_any())
}

/// Of an invitation, or of a link that signs in.
fn token() -> String {
    let given = use_query_map().read_untracked().get("token").unwrap_or_default();
    given.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).collect()
}

fn problem() -> Option<AnyView> {
    let text = match use_query_map().read_untracked().get("problem")?.as_str() {
        "link" => t().link_spent.to_owned(),
        "provider" => t().sso_failed.to_owned(),
        "stranger" => t().sso_stranger.to_owned(),
        "attempts" => t().error(&AppError::TooManyAttempts),
        "taken" => t().error(&AppError::NameTaken),
        "name" => t().error(&AppError::BadName),
        "short" => t().error(&AppError::ShortPassword),
        _ => t().error(&AppError::WrongPassword),
    };
    Some(view! { <p class="problem" role="alert">{text}</p> }.into_any())
}

/// Only the server knows whether there is a provider, and hydration leaves the attribute as it was sent.
fn single_sign_on(name: &str, value: Option<String>) -> AnyView {
    #[cfg(feature = "ssr")]
    let is_offered = expect_context::<crate::shell::Visit>().has_single_sign_on;
    #[cfg(not(feature = "ssr"))]
    let is_offered = false;
    view! { <a class="button" rel="external" hidden=!is_offered href=urls().with_query("/auth/oidc", &[(name, value)])>{t().sso_sign_in}</a> }.into_any()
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
                <input type="hidden" name="next" value=next_page() />
                <input type="hidden" name="token" value=token() />
                <button class="button quiet" name="language" value=other.code() lang=other.code()>{name}</button>
            </form>
        </main>
    }
    .into_any()
}
