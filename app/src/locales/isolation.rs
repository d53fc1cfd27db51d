//! Strings about agents and their sandbox, in English and then in Russian.

strings! {
    @
}
