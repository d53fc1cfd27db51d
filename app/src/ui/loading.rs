//! Getting data onto a page, and sending a person's action off, each with its failure shown.

use leptos::{prelude::*, server::codee, task::spawn_local};
use model::error::AppError;
use serde::{Serialize, de::DeserializeOwned};

use crate::{locales::t, remote::Problem, ui::browser, urls};

/// Reads JSON as server functions do. Read from a `str`, every type would be in the WASM a second time.
pub struct JsonBytes;

impl<T: Serialize> codee::Encoder<T> for JsonBytes {
    type Error = serde_json::Error;
    type Encoded = String;

    fn encode(value: &T) -> serde_json::Result<String> {
        serde_json::to_string(value)
    }
}

impl<T: DeserializeOwned> codee::Decoder<T> for JsonBytes {
    type Error = serde_json::Error;
    type Encoded = str;

    fn decode(json: &str) -> serde_json::Result<T> {
        serde_json::from_slice(json.as_bytes())
    }
}

pub fn resource<K, T, Fetch>(
    key: impl Fn() -> K + Send + Sync + 'static,
    fetch: fn(K) -> Fetch,
) -> Resource<T, JsonBytes>
where
    K: Clone + PartialEq + Send + Sync + 'static,
    T: Serialize + DeserializeOwned + Send + Sync + 'static,
    Fetch: Future<Output = T> + Send + 'static,
{
    Resource::new_with_options(key, fetch, false)
}

/// Draws what `fetch` gives for `key`, on the server too. When a signal that `stale` reads changes, the data is
/// fetched again into the same signal, so the page is not rebuilt and survives a failed fetch.
pub fn load<K, T, Fetch>(
    key: impl Fn() -> K + Copy + Send + Sync + 'static,
    fetch: fn(K) -> Fetch,
    stale: impl Fn() + Copy + Send + Sync + 'static,
    draw: impl Fn(RwSignal<T>) -> AnyView + Copy + Send + Sync + 'static,
) -> AnyView
where
    K: Clone + PartialEq + Send + Sync + 'static,
    T: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static,
    Fetch: Future<Output = Result<T, Problem>> + Send + 'static,
{
    let first = resource(key, fetch);
    let drawn = move |result: Result<T, Problem>| match result {
        Err(problem) => {
            if let Some(live) = use_context::<crate::live::Live>().filter(|_| problem.0 == AppError::Unreachable) {
                Effect::watch(move || live.lost.get(), move |is_lost, _, _| (!is_lost).then(|| first.refetch()), false);
            }
            failed(&problem.0, Callback::new(move |()| first.refetch()))
        }
        Ok(value) => {
            let (data, round) = (RwSignal::new(value), StoredValue::new(0));
            Effect::new(move |ran: Option<()>| {
                stale();
                if ran.is_some() {
                    round.update_value(|round| *round += 1);
                    let (asked, fetching) = (round.get_value(), fetch(untrack(key)));
                    spawn_local(async move {
                        if let Ok(value) = fetching.await.inspect_err(leave_if_signed_out)
                            && round.try_get_value() == Some(asked)
                            && data.with_untracked(|data| *data != value)
                        {
                            data.set(value);
                        }
                    });
                }
            });
            draw(data)
        }
    };
    view! {
        <Transition fallback=|| view! { <p class="loading">{t().loading}</p> }>
            {move || first.get().map(|result| untrack(|| drawn(result)))}
        </Transition>
    }
    .into_any()
}

/// Like `load`, for what is never part of the first page. It fetches again when a signal that `fetch` reads changes.
pub fn fetched<T, Fetch>(
    fetch: impl Fn() -> Fetch + 'static,
    draw: impl Fn(T) -> AnyView + Send + Sync + 'static,
) -> AnyView
where
    T: Clone + PartialEq + Send + Sync + 'static,
    Fetch: Future<Output = Result<T, Problem>> + 'static,
{
    let (result, round) = (RwSignal::new(None), StoredValue::new(0));
    Effect::new(move || {
        round.update_value(|round| *round += 1);
        let (asked, fetching) = (round.get_value(), fetch());
        spawn_local(async move {
            let answer = Some(fetching.await.inspect_err(leave_if_signed_out));
            if round.try_get_value() == Some(asked) && result.with_untracked(|known| *known != answer) {
                result.set(answer);
            }
        });
    });
    (move || match result.get() {
        None => view! { <p class="loading">{t().loading}</p> }.into_any(),
        Some(Ok(value)) => untrack(|| draw(value)),
        Some(Err(Problem(error))) => view! { <p class="problem" role="alert">{t().error(&error)}</p> }.into_any(),
    })
    .into_any()
}

fn failed(error: &AppError, retry: Callback<()>) -> AnyView {
    let next_step = match error {
        AppError::NotFound => view! { <a class="button" href=urls().path("/")>{t().back_to_chats}</a> }.into_any(),
        _ => view! { <button class="button" on:click=move |_| retry.run(())>{t().try_again}</button> }.into_any(),
    };
    view! { <div class="empty" role="alert"><p>{t().error(error)}</p>{next_step}</div> }.into_any()
}

fn leave_if_signed_out(problem: &Problem) {
    if problem.0 == AppError::SignedOut {
        let location = window().location();
        let page = location.pathname().unwrap_or_default() + &location.search().unwrap_or_default();
        browser::load_page(&urls().with_query("/login", &[("next", Some(urls().inner(&page).to_owned()))]));
    }
}

/// An action that a person set off.
#[derive(Clone, Copy, Default)]
pub struct Errand {
    pub busy: RwSignal<bool>,
    problem: RwSignal<Option<AppError>>,
}

impl Errand {
    pub fn run(self, work: impl Future<Output = Result<(), Problem>> + 'static) {
        self.run_boxed(Box::pin(work));
    }

    /// Not generic, so that the WASM has it once.
    fn run_boxed(self, work: futures::future::LocalBoxFuture<'static, Result<(), Problem>>) {
        self.busy.set(true);
        self.problem.set(None);
        spawn_local(async move {
            let problem = work.await.inspect_err(leave_if_signed_out).err();
            self.problem.try_set(problem.map(|problem| problem.0));
            self.busy.try_set(false);
        });
    }

    pub fn clear(self) {
        self.problem.try_set(None);
    }

    pub fn fail(self, error: AppError) {
        self.problem.try_set(Some(error));
    }

    pub fn problem(self) -> AnyView {
        (move || self.problem.get().map(|error| view! { <p class="problem" role="alert">{t().error(&error)}</p> }))
            .into_any()
    }
}
