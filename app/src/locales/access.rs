//! Strings about who sees a chat, in English and then in Russian.

strings! {
    @
    only_you_see: "Only you see this chat", "Этот чат видите только вы";
    also_seen_by: "Also seen by: {}", "Также видят: {}";
    seen_by_many: "{} other person sees this chat|{} other people see this chat",
        "Этот чат видит ещё {} человек|Этот чат видят ещё {} человека|Этот чат видят ещё {} человек";
    sees_a_part: "{} (in part)", "{} (частично)";
    you_see_a_part: "Other agents’ parts are hidden from you", "Работа других агентов от вас скрыта";
    share_has_ended: "You do not see what was written after your access to the agent ended",
        "Вы не видите того, что написано после закрытия вашего доступа к агенту";
    pass_gives: "With your next message, the agent gets this recap and the attachments that it names. The agent’s owner sees those and all that the agent does, but nothing else of the chat.",
        "Со следующим сообщением агент получит этот пересказ и названные в нём вложения. Владелец агента увидит их и всю работу агента, но не остальной чат.";
    pass_gives_in_private: "With your next message, the agent gets this recap and the attachments that it names. The chat stays private.",
        "Со следующим сообщением агент получит этот пересказ и названные в нём вложения. Чат останется личным.";
    subagent_is_gone: "“{}” was removed, or you may no longer prompt it. Take it out before you publish.",
        "Агент «{}» удалён или больше вам не доступен. Уберите его перед публикацией.";
    called: "Call", "Вызов агента";
}
