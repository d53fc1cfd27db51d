//! Strings about changes, sign-in and alerts, in English and then in Russian.

strings! {
    @
}
