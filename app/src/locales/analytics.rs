//! The strings of the Analytics page. It is drawn on the server, so they stay out of the WASM.

strings! {
    @
    list_price: "Cost is the API list price, which a subscription does not bill. Days are those of {}.",
        "Стоимость посчитана по тарифам API; по подписке эта сумма не списывается. Дни — по поясу {}.";
    period: "Period", "Период";
    periods: "Today|7 days|30 days|90 days|All time", "Сегодня|7 дней|30 дней|90 дней|Всё время";
    own_period: "Other dates", "Другие даты";
    from: "From", "С";
    to: "To", "По";
    show: "Show", "Показать";
    remove_filter: "Remove the filter", "Убрать фильтр";
    cost: "Cost", "Стоимость";
    tokens: "Tokens", "Токены";
    speed: "Tok/s", "Ток./с";
    speed_title: "Speed, tok/s", "Токенов/с";
    savings: "Saved by the cache", "Экономия на кэше";
    savings_hint: "against plain input", "по сравнению с ценой без кэша";
    against_before: "{} on the period before", "{} к прошлому периоду";
    nothing_before: "none in the period before", "в прошлом периоде не было";
    by_day: "By day", "По дням";
    by_month: "By month", "По месяцам";
    day: "Day", "День";
    month: "Month", "Месяц";
    months: "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec", "янв.|февр.|март|апр.|май|июнь|июль|авг.|сент.|окт.|нояб.|дек.";
    in_months: "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec", "янв.|февр.|марта|апр.|мая|июня|июля|авг.|сент.|окт.|нояб.|дек.";
    as_table: "Show as a table", "Показать таблицей";
    token_kinds: "Kinds of token", "Виды токенов";
    models: "Models", "Модели";
    machines: "Machines", "Машины";
    projects: "Projects", "Проекты";
    person: "Person", "Человек";
    chat: "Chat", "Чат";
    dearest: "Top chats", "Главные расходы по чатам";
    no_project: "No project", "Без проекта";
    no_label: "No label", "Без метки";
    no_model: "Unknown model", "Модель неизвестна";
    deleted_chats: "Deleted chats", "Удалённые чаты";
    show_all: "Show all {}", "Показать все: {}";
    overview: "Back to the overview", "К обзору";
    csv: "Download {} as CSV", "Скачать CSV: {}";
    unpriced: "These models have no price, and the cost leaves them out: ", "У этих моделей нет цены, и в стоимость они не входят: ";
    set_prices: "Set prices", "Задать цены";
    others_private: "Other people’s private chats on your agents spent {} more.", "Ещё {} потратили чужие личные чаты на ваших агентах.";
    tools: "Tools", "Инструменты";
    tool: "Tool", "Инструмент";
    calls: "Calls", "Вызовы";
    failed: "Failed", "Сбои";
    tools_of_whole_chats: "All tool calls of the chats that used this model.", "Все вызовы инструментов в чатах, где была эта модель.";
    chats_with_tool: "Chats that used {}", "Чаты, где вызывался {}";
    budgets: "Budgets", "Бюджеты";
    budgets_hint: "A budget counts the turns started here, in its own day or month.", "Бюджет считает ходы, начатые здесь, за свой день или месяц.";
    no_budgets: "No agent that is online has a budget. Set one in its prompt queue.", "Ни у одного агента в сети нет бюджета. Он задаётся в очереди промптов.";
    today: "today", "сегодня";
    this_month: "this month", "за месяц";
    spent_of: "{} of {}", "{} из {}";
    subagent_chats: "Sub-agent chats", "Чаты субагентов";
    parent: "Parent chat", "Основной чат";
    no_parent: "not found", "не найден";
    model_calls: "Model calls", "Вызовы модели";
    call: "Time and model", "Время и модель";
    record: "Record", "Запись";
    none_here: "None in this period.", "За этот период таких нет.";
    nothing: "Nothing was spent", "Расходов нет";
    nothing_hint: "No model call falls in this period with these filters.", "За этот период и с этими фильтрами вызовов модели не было.";
    still_indexing: "History is still being read, so these figures will grow.", "История ещё читается, поэтому числа вырастут.";
}
