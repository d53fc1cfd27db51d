//! Strings about who sees a chat, in English and then in Russian.

strings! {
    @
}
