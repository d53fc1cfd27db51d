//! Strings about queues, tasks, bots and skills, in English and then in Russian.

strings! {
    @
}
