//! The part of an agent's form in which its owner grants more to private chats and to other people.

use icondata_lu::LuChevronDown;
use leptos::prelude::*;
use model::agent::{Grants, Runtime};
use web_sys::HtmlFormElement;

use crate::{
    locales::t,
    ui::{browser, hint, icon, inputs::lines},
};

pub fn fields(runtime: Runtime, grants: &Grants) -> AnyView {
    let words = t();
    let has_providers = matches!(runtime, Runtime::Opencode | Runtime::Codex);
    view! {
        <details class="more" open={*grants != Grants::default()}>
            <summary>{icon(LuChevronDown)}{words.grants}</summary>
            <div class="stack">
                {hint(words.grants_hint)}
                {lines(words.granted_variables, "granted_variables", grants.variables.join("\n"), "NPM_TOKEN", false)}
                {lines(words.granted_paths, "granted_paths", grants.paths.join("\n"), "~/.npmrc", false)}
                {has_providers.then(|| lines(words.granted_providers, "granted_providers", grants.providers.join("\n"), "openrouter", false))}
                {(runtime != Runtime::Builtin).then(|| view! {
                    <label class="option">
                        <input type="checkbox" name="full_access" checked=grants.full_access />
                        <span>{words.full_access}<small>{words.full_access_hint}</small></span>
                    </label>
                })}
            </div>
        </details>
    }
    .into_any()
}

pub fn read(form: &HtmlFormElement) -> Grants {
    let list = |name| {
        let text = browser::value_of(form, name);
        text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    };
    Grants {
        variables: list("granted_variables"),
        paths: list("granted_paths"),
        providers: list("granted_providers"),
        full_access: !browser::value_of(form, "full_access").is_empty(),
    }
}
