//! Strings about queues, tasks, bots and skills, in English and then in Russian.

strings! {
    @
    waits_answer: "The running chat waits for your answer", "Текущий чат ждёт вашего ответа";
    waits_background: "The last chat’s background jobs still run, and are waited for", "Ждёт фоновые задачи последнего чата";
    stop_waiting: "Go on without them", "Не ждать их";
    background_minutes: "Wait for background jobs, minutes", "Ждать фоновые задачи, минут";
    rows_deleted: "Prompts deleted: {}.", "Удалено промптов: {}.";
    setting_refused: "Not saved:", "Не сохранено:";
    queue_unsaved: "A change is not saved. Until it is, AutoSend may go by what was there before.",
        "Правка не сохранена. Пока это так, AutoSend может действовать по прежней версии.";
    form_unsaved: "What you typed is not saved.", "То, что вы ввели, не сохранено.";
    keep_editing: "Keep editing", "Продолжить правку";
    close_anyway: "Close anyway", "Всё равно закрыть";
    delete_label_question: "The label comes off every chat that has it. This cannot be undone.",
        "Метка будет снята со всех чатов. Это нельзя отменить.";
    previous_page: "Previous page", "Назад";
    widget_needs_you: "The widget of {} has spent its daily budget", "Виджет агента «{}» исчерпал дневной бюджет";
    guests_turned_away: "Today’s budget is spent, so guests are turned away until midnight UTC, or until you raise it.",
        "Дневной бюджет исчерпан: чат недоступен гостям до полуночи по UTC или пока вы не увеличите бюджет.";
}
