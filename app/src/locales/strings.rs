//! Every string of the interface, in English and then in Russian.

macro_rules! strings {
    ($($name:ident: $english:literal, $russian:literal;)+) => {
        pub struct Strings { $(pub(crate) $name: &'static str,)+ }
        pub static ENGLISH: Strings = Strings { $($name: $english,)+ };
        pub static RUSSIAN: Strings = Strings { $($name: $russian,)+ };
    };
}

strings! {
    // Everywhere
    chats: "Chats", "Чаты";
    agents: "Agents", "Агенты";
    settings: "Settings", "Настройки";
    loading: "Loading…", "Загрузка…";
    try_again: "Try again", "Повторить";
    back_to_chats: "Back to chats", "К списку чатов";
    page_not_found: "There is no such page.", "Такой страницы нет.";
    reconnecting: "No connection to the hub. Reconnecting…", "Нет связи с хабом. Подключаемся…";
    copy: "Copy", "Копировать";
    copied: "Copied", "Скопировано";
    close: "Close", "Закрыть";
    save: "Save", "Сохранить";
    remove: "Remove", "Убрать";
    revoke: "Revoke", "Отозвать";
    name: "Name", "Название";
    just_now: "now", "сейчас";
    age_units: "{}m|{}h|{}d|{}mo|{}y", "{} мин|{} ч|{} дн.|{} мес.|{} г.";
    size_units: "{} B|{} KB|{} MB", "{} Б|{} КБ|{} МБ";
    count_units: "{}|{}k|{}M", "{}|{} тыс.|{} млн";
    decimal_mark: ".", ",";

    // Signing in
    tagline: "Every agent’s chats in one place", "Чаты всех агентов в одном месте";
    sign_in: "Sign in", "Войти";
    sign_out: "Sign out", "Выйти";
    account_name: "Account", "Учётная запись";
    password: "Password", "Пароль";
    no_password_hint: "No password yet, or forgot it? Get a one-time link on the hub’s machine:",
        "Пароля ещё нет или он забыт? Получите одноразовую ссылку на машине с хабом:";
    link_spent: "That link has been used or has expired.", "Эта ссылка уже использована или устарела.";
    welcome: "Welcome", "Добро пожаловать";
    welcome_hint: "That link worked once. Choose a password to sign in next time, and from other devices.",
        "Ссылка была одноразовой. Задайте пароль, чтобы входить снова и с других устройств.";
    later: "Skip for now", "Пока пропустить";
    new_password: "New password", "Новый пароль";
    current_password: "Current password", "Текущий пароль";
    password_saved: "Password saved. Other devices were signed out.", "Пароль сохранён. На других устройствах выполнен выход.";

    // The list
    new_chat: "New chat", "Новый чат";
    search_chats: "Search all chats", "Поиск по всем чатам";
    agent: "Agent", "Агент";
    project: "Project", "Проект";
    state: "State", "Статус";
    all_agents: "All agents", "Все агенты";
    all_projects: "All projects", "Все проекты";
    any_state: "Any state", "Все статусы";
    status_idle: "Idle", "Завершён";
    status_running: "Running", "Работает";
    status_waiting: "Needs you", "Ждёт вас";
    status_failed: "Failed", "Ошибка";
    archived: "Archived", "В архиве";
    in_terminal: "In terminal", "В терминале";
    untitled: "Untitled chat", "Чат без названия";
    chat_count: "{} chat|{} chats", "{} чат|{} чата|{} чатов";
    first_page: "First page", "В начало";
    next_page: "Next page", "Дальше";
    indexing: "Reading history: {} of {}", "Читаем историю: {} из {}";
    indexing_search: "Preparing search…", "Готовим поиск…";
    looking_for_history: "Looking for history…", "Ищем историю…";
    unread_count: "{} history file was not read|{} history files were not read",
        "{} файл истории не прочитан|{} файла истории не прочитаны|{} файлов истории не прочитаны";
    no_chats: "No chats yet", "Чатов пока нет";
    no_chats_hint: "Chats from Claude Code, Codex, OpenCode and Gemini CLI on this machine appear here by themselves.",
        "Чаты Claude Code, Codex, OpenCode и Gemini CLI с этой машины появятся здесь сами.";
    no_matches: "Nothing matches", "Ничего не найдено";
    no_matches_hint: "Try other words, or fewer filters.", "Попробуйте другие слова или уберите фильтры.";
    clear_filters: "Show all chats", "Показать все чаты";

    // A new chat
    new_chat_heading: "What should the agent do?", "Что поручить агенту?";
    folder: "Folder", "Папка";
    folder_hint: "Home folder", "Домашняя папка";
    no_agents: "No agent was found on this machine", "На этой машине агенты не найдены";
    no_agents_hint: "Install Claude Code, Codex, OpenCode or Gemini CLI and it appears here, or add any ACP command.",
        "Установите Claude Code, Codex, OpenCode или Gemini CLI — агент появится сам. Или добавьте любую ACP-команду.";

    // A chat
    message: "Message", "Сообщение";
    message_hint: "Message the agent…", "Напишите агенту…";
    send: "Send", "Отправить";
    stop: "Stop", "Остановить";
    withdraw: "Withdraw", "Отозвать";
    working: "Working…", "Работает…";
    queued: "Waits for its turn", "Ждёт своей очереди";
    queued_for_slot: "Waits for another agent to finish", "Ждёт, пока освободится другой агент";
    queued_for_terminal: "Waits for the turn in the terminal to end", "Ждёт завершения хода в терминале";
    in_terminal_why: "This turn is running in a terminal, so it can be stopped only there. A message sent here waits for it to end.",
        "Этот ход идёт в терминале, и остановить его можно только там. Сообщение отсюда дождётся его завершения.";
    subagent: "Sub-agent", "Субагент";
    subagent_read_only: "This is a sub-agent’s chat. To go on, write in the chat that started it.",
        "Это чат субагента. Чтобы продолжить, напишите в чат, который его запустил.";
    open_parent: "Open the parent chat", "Открыть основной чат";
    open_subagent: "Open the sub-agent’s chat", "Открыть чат субагента";
    subagent_count: "{} sub-agent|{} sub-agents", "{} субагент|{} субагента|{} субагентов";
    task_from_parent: "Task from the parent agent", "Задание от основного агента";
    show_earlier: "Show earlier messages", "Показать более ранние сообщения";
    jump_to_end: "Jump to the latest message", "К последнему сообщению";
    folded_steps: "{} earlier step|{} earlier steps", "Ещё {} шаг|Ещё {} шага|Ещё {} шагов";
    thinking: "Thinking", "Размышления";
    todos: "To-do list", "Задачи";
    done_of: "{} of {}", "{} из {}";
    image: "Image", "Изображение";
    raw_json: "Raw JSON", "Исходный JSON";
    open_whole: "Open in full", "Открыть целиком";
    download_whole: "Cut for display. Download all {}", "Показано начало. Скачать целиком, {}";
    tokens: "{} tokens", "токены: {}";
    tokens_in_out: "{} in · {} out", "вход {} · выход {}";
    tokens_detail: "Input {} · output {} · cache read {} · cache write {}", "Вход {} · выход {} · чтение кэша {} · запись в кэш {}";
    tokens_per_second: "{} tok/s", "{} токен/с";
    no_price: "no price", "нет цены";
    cost_hint: "At the API list price, which a subscription does not bill", "По тарифам API; по подписке эта сумма не списывается";
    tool_read: "Read", "Чтение";
    tool_edit: "Edit", "Правка";
    tool_write: "Write", "Запись";
    tool_shell: "Bash", "Команда";
    tool_grep: "Grep", "Поиск в файлах";
    tool_glob: "Find files", "Поиск файлов";
    tool_fetch: "Fetch", "Загрузка страницы";
    tool_web_search: "Web search", "Поиск в интернете";
    tool_task: "Task", "Подзадача";
    tool_skill: "Skill", "Навык";
    tool_plan: "Plan", "План";
    tool_question: "Question", "Вопрос";
    tool_tool_search: "Find tools", "Поиск инструментов";
    tool_script: "Script", "Скрипт";
    tool_cancelled: "Not finished", "Не завершено";
    no_output: "No output", "Вывода нет";
    permission_needed: "The agent asks for permission", "Агент просит разрешения";
    allow_once: "Allow once", "Разрешить один раз";
    allow_always: "Always allow", "Разрешать всегда";
    deny: "Deny", "Запретить";
    always_means: "“Always” adds a rule for this agent: {}. You can revoke it on the Agents page.",
        "«Всегда» добавит этому агенту правило: {}. Отозвать его можно на странице «Агенты».";
    rule_command: "exactly this command", "именно эта команда";
    rule_edits: "file edits in this folder", "правка файлов в этой папке";
    rule_tool: "any call of this tool", "любой вызов этого инструмента";
    rule_call: "exactly this call", "именно этот вызов";
    allowed_once: "Allowed once", "Разрешено один раз";
    allowed_always: "Always allowed", "Разрешено всегда";
    allowed_by_rule: "Allowed by a rule", "Разрешено правилом";
    denied: "Denied", "Запрещено";
    expired: "Not answered", "Осталось без ответа";
    compacted: "The context was compacted", "Контекст сжат";
    stopped: "Stopped", "Остановлено";
    rolled_back: "The agent rolled back earlier turns", "Агент откатил предыдущие ходы";
    new_session: "This agent cannot resume a session, so it does not know the messages above",
        "Этот агент не умеет продолжать сессии и не знает сообщений выше";
    retrying: "The model call failed, and the agent is trying again: {}", "Запрос к модели не удался, агент пробует снова: {}";
    skipped: "{} unreadable record was kept and skipped|{} unreadable records were kept and skipped",
        "{} нечитаемая запись сохранена и пропущена|{} нечитаемые записи сохранены и пропущены|{} нечитаемых записей сохранены и пропущены";
    failure_model: "The model call failed. Send the message again to retry.", "Запрос к модели не удался. Отправьте сообщение ещё раз.";
    failure_launch: "The agent could not be started.", "Не удалось запустить агента.";
    failure_exited: "The agent’s process ended during the turn. The next message starts it again.",
        "Процесс агента завершился посреди хода. Следующее сообщение запустит его заново.";
    failure_resume: "The agent could not resume this chat. If it is open in a terminal, close it there. If its transcript was deleted, start a new chat.",
        "Агент не смог продолжить этот чат. Если чат открыт в терминале, закройте его там. Если история удалена, начните новый чат.";
    failure_signed_out: "The agent is not signed in. Run this on its machine, then send the message again:",
        "Агент не авторизован. Выполните на его машине и отправьте сообщение ещё раз:";
    failure_adapter: "The agent’s ACP adapter was not installed. Install it, then send the message again.",
        "ACP-адаптер агента не был установлен. Установите его и отправьте сообщение ещё раз.";
    failure_node_js: "The agent needs a newer Node.js. Run this on its machine, then restart MultiAgent:",
        "Агенту нужен более новый Node.js. Выполните на его машине и перезапустите MultiAgent:";
    failure_folder: "This chat’s folder is gone, or its transcript does not name one. Restore the folder, or start a new chat.",
        "Папка этого чата удалена или не указана в истории. Восстановите её или начните новый чат.";
    failure_interrupted: "MultiAgent went down during this turn. The turn was not run again.",
        "MultiAgent остановился посреди этого хода. Ход не запускался повторно.";

    // Agents
    agents_hint: "Every history and installed runtime on this machine appears here by itself.",
        "Агенты, которые установлены на этой машине или оставили здесь историю, добавляются автоматически.";
    ready: "Ready", "Готов";
    adapter_missing: "To be prompted from here, this agent needs its ACP adapter:", "Чтобы писать этому агенту отсюда, нужен его ACP-адаптер:";
    install: "Install", "Установить";
    installing: "Installing {}…", "Устанавливаем {}…";
    install_failed: "The install failed:", "Установка не удалась:";
    node_js_missing: "This agent needs Node.js {} or newer. Install it, for example with this command, and restart MultiAgent:",
        "Агенту нужен Node.js {} или новее. Установите его, например этой командой, и перезапустите MultiAgent:";
    command_missing: "The agent’s program was not found:", "Программа агента не найдена:";
    history_in: "History", "История";
    allows_all: "This agent runs every tool without asking.", "Этот агент запускает любые инструменты без спроса.";
    rules: "Always allowed", "Всегда разрешено";
    add_agent: "Add an ACP agent", "Добавить ACP-агента";
    add_agent_hint: "Any program that speaks the Agent Client Protocol on its standard input and output.",
        "Любая программа, которая поддерживает Agent Client Protocol через стандартный ввод и вывод.";
    command: "Command", "Команда";
    add: "Add", "Добавить";
    unread_files: "History files that were not read", "Непрочитанные файлы истории";
    unknown_format: "Unknown format", "Неизвестный формат";

    // Settings
    appearance: "Appearance", "Внешний вид";
    language: "Language", "Язык";
    theme: "Theme", "Тема";
    automatic: "Automatic", "Авто";
    light: "Light", "Светлая";
    dark: "Dark", "Тёмная";
    api_tokens: "API tokens", "API-токены";
    api_tokens_hint: "A token lets a script do all that you can do here.", "С токеном скрипт может всё то же, что и вы.";
    api_reference: "OpenAPI document", "Документ OpenAPI";
    create_token: "Create token", "Создать токен";
    token_shown_once: "Copy it now. It is not shown again.", "Скопируйте его сейчас: больше он показан не будет.";
    prices: "Prices", "Цены";
    prices_hint: "US dollars per million tokens. Your price replaces the list price, for past calls too.",
        "В долларах США за миллион токенов. Ваша цена заменяет цену поставщика, в том числе для прошлых запросов.";
    model: "Model", "Модель";
    price_input: "Input", "Вход";
    price_output: "Output", "Выход";
    price_cache_read: "Cache read", "Чтение кэша";
    price_cache_write: "Cache write", "Запись в кэш";
    models_without_price: "No price is known for: {}", "Цена неизвестна для: {}";

    // Errors
    error_signed_out: "You are signed out. Sign in again.", "Сеанс завершён. Войдите снова.";
    error_wrong_password: "The name or the password is wrong.", "Неверное имя или пароль.";
    error_too_many_attempts: "Too many failed attempts. Try again in a minute.", "Слишком много неудачных попыток. Повторите через минуту.";
    error_short_password: "A password needs at least {} characters.", "В пароле должно быть не меньше {} символов.";
    error_admin_only: "Only an admin can do this.", "Это может сделать только администратор.";
    error_not_found: "This is gone, or is not yours to see.", "Не найдено или недоступно.";
    error_empty_prompt: "Write a message first.", "Сначала напишите сообщение.";
    error_long_prompt: "The message is over 1 MB. Save it to a file and name the file instead.",
        "Сообщение больше 1 МБ. Сохраните его в файл и укажите этот файл.";
    error_bad_name: "A name needs from 1 to {} characters.", "В названии должно быть от 1 до {} символов.";
    error_bad_price: "A price is a number from 0 to 1000000.", "Цена — число от 0 до 1000000.";
    error_bad_command: "Give the command that starts the agent, with its quotes closed.", "Укажите команду запуска агента и закройте в ней кавычки.";
    error_no_such_folder: "There is no folder {} on the agent’s machine. Give its full path.", "На машине агента нет папки {}. Укажите полный путь.";
    error_already_answered: "This request has already been answered.", "На этот запрос уже ответили.";
    error_already_started: "This message has already gone to the agent. Use Stop instead.", "Сообщение уже ушло агенту. Нажмите «Остановить».";
    error_node_offline: "The agent’s machine is offline.", "Машина агента не в сети.";
    error_invalid: "The request was refused: {}", "Запрос отклонён: {}";
    error_unreachable: "The hub did not answer. Check the connection and try again.", "Хаб не ответил. Проверьте связь и повторите.";
    error_internal: "Something failed in the hub. Its log says what.", "В хабе произошёл сбой. Подробности — в его журнале.";
}
