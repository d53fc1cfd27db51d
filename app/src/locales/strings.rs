//! Every string of the interface, in English and then in Russian.

strings! {
    // Everywhere
    chats: "Chats", "Чаты";
    agents: "Agents", "Агенты";
    settings: "Settings", "Настройки";
    analytics: "Analytics", "Аналитика";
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
    count_units: "{}|{}k|{}M|{}B", "{}|{} тыс.|{} млн|{} млрд";
    decimal_mark: ".", ",";
    group_mark: ",", "\u{a0}";
    cancel: "Cancel", "Отмена";
    edit: "Edit", "Изменить";
    delete: "Delete", "Удалить";
    back: "Back", "Назад";
    download: "Download", "Скачать";
    refresh: "Refresh", "Обновить";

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
    search: "Search", "Поиск";
    search_everything: "Chats, agents and commands", "Чаты, агенты и команды";
    search_in_chat: "Search this chat", "Поиск в этом чате";
    new_chat_with: "New chat with {}", "Новый чат: {}";
    with_filters: "The list’s filters apply.", "Действуют фильтры списка.";
    agent: "Agent", "Агент";
    project: "Project", "Проект";
    state: "State", "Статус";
    all_agents: "All agents", "Все агенты";
    all_projects: "All projects", "Все проекты";
    any_state: "All active", "Активные";
    status_idle: "Idle", "Завершён";
    status_running: "Running", "Работает";
    status_waiting: "Needs you", "Ждёт вас";
    status_failed: "Failed", "Ошибка";
    archived: "Archived", "В архиве";
    in_terminal: "In terminal", "В терминале";
    untitled: "Untitled chat", "Чат без названия";
    chat_count: "{} chat|{} chats", "{} чат|{} чата|{} чатов";
    agent_has_no_chats: "This agent has no chats yet.", "У этого агента пока нет чатов.";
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
    waiting_count: "{} chat needs you|{} chats need you", "{} чат ждёт вас|{} чата ждут вас|{} чатов ждут вас";
    unread_chats: "Unread", "Непрочитанные";
    removed_agent: "{} (removed)", "{} (удалён)";

    // Keeping order
    actions: "Actions", "Действия";
    pin: "Pin", "Закрепить";
    unpin: "Unpin", "Открепить";
    pinned: "Pinned", "Закреплён";
    unread: "Unread", "Не прочитан";
    mark_unread: "Mark as unread", "Отметить непрочитанным";
    mark_read: "Mark as read", "Отметить прочитанным";
    rename: "Rename", "Переименовать";
    archive: "Archive", "В архив";
    unarchive: "Unarchive", "Вернуть из архива";
    chat_is_archived: "This chat is in the archive. A message brings it back.",
        "Этот чат в архиве. Новое сообщение вернёт его в список.";
    select: "Select", "Выбрать";
    select_all: "All", "Все";
    selected: "Selected: {}", "Выбрано: {}";
    clear_selection: "Clear the selection", "Снять выбор";
    delete_question: "Delete “{}” for good?", "Удалить чат «{}» навсегда?";
    delete_chats_question: "Delete {} chat for good?|Delete {} chats for good?",
        "Удалить {} чат навсегда?|Удалить {} чата навсегда?|Удалить {} чатов навсегда?";
    delete_hint: "The messages are erased from MultiAgent, and this cannot be undone. The project’s files stay, and so does the history that an installed agent keeps itself.",
        "Сообщения будут стёрты из MultiAgent, отменить это нельзя. Файлы проекта и история, которую хранит сам установленный агент, останутся.";
    delete_worktree_hint: "The chat’s worktree is removed too.", "Worktree чата тоже будет удалён.";
    label: "Label", "Метка";
    any_label: "All labels", "Все метки";
    labels: "Labels", "Метки";
    edit_labels: "Edit labels", "Настроить метки";
    labels_hint: "Each agent has its own set. The list’s filter joins labels of one name.",
        "У каждого агента свой набор. Фильтр списка объединяет метки с одинаковым названием.";
    add_label: "Add label", "Добавить метку";
    color: "Colour", "Цвет";
    icon: "Icon", "Значок";
    color_names: "Blue|Teal|Green|Amber|Red|Pink|Violet|Grey",
        "Синий|Бирюзовый|Зелёный|Жёлтый|Красный|Розовый|Фиолетовый|Серый";
    icon_names: "Tag|Star|Flag|Bug|Idea|Rocket|Book|Wrench|Clock|Tick",
        "Ярлык|Звезда|Флажок|Жук|Идея|Ракета|Книга|Ключ|Часы|Галочка";

    // A new chat
    new_chat_heading: "What should the agent do?", "Что поручить агенту?";
    folder: "Folder", "Папка";
    folder_hint: "Home folder", "Домашняя папка";
    no_agents: "No agent was found on this machine", "На этой машине агенты не найдены";
    no_agents_hint: "Install Claude Code, Codex, OpenCode or Gemini CLI and it appears here. Or create a built-in agent, which needs only a model’s address.",
        "Установите Claude Code, Codex, OpenCode или Gemini CLI — агент появится сам. Или создайте встроенного агента: ему нужен только адрес модели.";
    own_folder_hint: "The agent’s own folder", "Собственная папка агента";
    use_worktree: "Work in a git worktree of its own", "Работать в отдельном git worktree";
    use_worktree_hint: "It starts from the last commit. The project changes only when you merge.",
        "Начнётся с последнего коммита. Проект изменится только после слияния.";
    first_agent: "Set up your first agent", "Настройте первого агента";
    first_agent_hint: "No agent was found on this machine. The built-in one needs only a model: Ollama or llama.cpp here, or a vendor’s API.",
        "На этой машине агенты не найдены. Встроенному нужна только модель: Ollama или llama.cpp рядом либо API поставщика.";
    first_agent_name: "Assistant", "Ассистент";
    create_agent: "Create the agent", "Создать агента";
    other_agents: "Use another kind of agent", "Подключить другого агента";

    // The composer
    attach: "Attach files, up to {} MB per message", "Прикрепить файлы, до {} МБ на сообщение";
    effort: "Reasoning effort", "Глубина рассуждений";
    mode: "Mode", "Режим";
    usual_effort: "Usual effort", "Авто";
    effort_low: "Low", "Низкая";
    effort_medium: "Medium", "Средняя";
    effort_high: "High", "Высокая";
    usual_mode: "Usual mode", "Обычный";
    plan_mode: "Plan", "План";
    skill: "Skill", "Навык";
    no_skill: "No skill", "Нет навыка";
    suggestions: "Suggestions", "Подсказки";
    context_usage: "Context usage", "Использование контекста";
    context_used: "Tokens used", "Израсходовано токенов";
    context_available: "Available", "Доступно";
    context_size: "Window", "Размер окна";
    context_hint: "As of the latest model call.", "По последнему запросу к модели.";
    context_unknown: "The size of this model’s window is unknown.", "Размер окна этой модели неизвестен.";
    context_compacted: "The context was compacted. The next reply gives the new figure.",
        "Контекст сжат. Новое значение появится со следующим ответом.";
    context_full: "The context is {}% full.", "Контекст заполнен на {}%.";
    context_near_limit: "Finish this chat, or continue from an earlier message.",
        "Завершите чат или продолжите с более раннего сообщения.";

    // Going on elsewhere
    fork: "Continue from this message", "Продолжить из этого сообщения";
    fork_verb: "Start the new chat", "Начать новый чат";
    fork_hint: "This starts a new chat whose agent knows everything up to this message, and nothing after it. This chat stays as it is.",
        "Откроется новый чат, где агент знает всё до этого сообщения включительно и ничего после него. Этот чат не изменится.";
    fork_files_hint: "Files are not rolled back: what the agent changed later stays changed.",
        "Файлы не откатываются: всё, что агент изменил позже, останется как есть.";
    forked_here: "Continued from here", "Продолжено отсюда";
    original_chat: "Original chat", "Исходный чат";
    fork_number: "Continuation {}", "Продолжение {}";
    retry: "Retry", "Повторить";
    pass_chat: "Continue with another agent", "Продолжить с другим агентом";
    pass_verb: "Continue", "Продолжить";
    recap: "The recap", "Пересказ";
    show_recap: "Show the recap", "Показать пересказ";
    recap_cannot_resume: "The earlier session could not be resumed. {} goes on in a new one, from a recap.",
        "Прежнюю сессию продолжить не удалось. {} работает в новой, по пересказу.";
    recap_rejected: "The provider kept rejecting the earlier session. {} goes on in a new one, from a recap.",
        "Поставщик модели отклонял прежнюю сессию. {} работает в новой, по пересказу.";
    recap_cannot_fork: "The original session could not be copied. {} goes on from a recap.",
        "Исходную сессию скопировать не удалось. {} продолжает по пересказу.";
    recap_new_agent: "From here on, {} answers. It knows the chat from a recap.",
        "Дальше отвечает {}. Агент знает чат по пересказу.";
    recap_worktree: "The worktree was removed. {} goes on in the project’s folder, from a recap.",
        "Worktree удалён. {} продолжает в папке проекта, по пересказу.";
    agent_was_removed: "This chat’s agent was removed.", "Агент этого чата удалён.";
    resume_in_terminal: "Resume in a terminal", "Продолжить в терминале";
    resume_hint: "Run this on the agent’s machine, between turns. What you do there shows up here.",
        "Выполните на машине агента, когда он не занят ответом. Всё, что вы сделаете там, появится здесь.";
    export_markdown: "Export as Markdown", "Экспорт в Markdown";
    export_json: "Export as JSON", "Экспорт в JSON";

    // The queue
    prompts: "Prompts", "Prompts";
    queue: "Prompt queue", "Очередь промптов";
    queue_count: "{} prompt, bottom first|{} prompts, bottom first",
        "{} промпт, сначала — нижние|{} промпта, сначала — нижние|{} промптов, сначала — нижние";
    queue_needs_you: "The queue of {} needs you", "Очередь агента {} ждёт вас";
    queue_needs_folder: "This agent has no folder yet. Name the one where its prompts should run.",
        "У агента пока нет папки. Укажите, где выполнять его промпты.";
    rows_run_in: "Prompts run in this folder", "Промпты выполняются в этой папке";
    new_prompt: "New prompt", "Новый промпт";
    prompt_text: "Prompt", "Промпт";
    prompt_hint: "Write a prompt for a new chat…", "Напишите промпт для нового чата…";
    send_now: "Send now", "Отправить сейчас";
    move_row: "Move: drag, or press the up and down arrows", "Переместить: перетащите или нажмите стрелку вверх или вниз";
    row_deleted: "The prompt was deleted.", "Промпт удалён.";
    undo: "Undo", "Вернуть";
    row_sent: "Sent.", "Отправлено.";
    open_chat: "Open the chat", "Открыть чат";
    confirm_row: "It is ready", "Готов к отправке";
    rival_text: "This version was written at the same time as the one above:",
        "Эта версия написана одновременно с той, что выше:";
    use_rival: "Use this one", "Взять эту";
    keep_both: "Keep both", "Оставить обе";
    drop_rival: "Discard", "Отбросить";
    not_saved: "Not saved yet.", "Пока не сохранено.";
    row_went_meanwhile: "This prompt was sent or deleted before your edit arrived.",
        "Этот промпт отправили или удалили раньше, чем дошла ваша правка.";
    add_as_new_row: "Add as a new prompt", "Добавить как новый промпт";
    autosend: "AutoSend", "AutoSend";
    autosend_options: "Options", "Опции";
    send_in_peak: "Send in peak hours", "Отправлять в часы пик";
    send_in_peak_hint: "When off, prompts whose model is in its peak hours wait, and the others go.",
        "Если выключено, промпты с моделями, у которых сейчас пиковые часы, ждут, а остальные отправляются.";
    commit_before: "Commit before sending", "Автокоммит перед отправкой";
    commit_before_hint: "Commits the whole repository under the title of the last finished chat. Nothing is pushed.",
        "Коммитит весь репозиторий с заголовком последнего завершённого чата. Push не выполняется.";
    commit_takes: "The first commit will take these files:", "В первый коммит войдут эти файлы:";
    and_more_files: "And {} more.", "И ещё {}.";
    tree_is_clean: "There is nothing to commit now. Later commits take every file that git does not ignore.",
        "Сейчас коммитить нечего. В следующие коммиты войдут все файлы, которые git не игнорирует.";
    turn_on: "Turn on", "Включить";
    hold_autofix: "AutoFix off until done", "Автоисправление отключено до завершения";
    hold_autofix_hint: "The check waits until the queue is empty and its last chat has finished.",
        "Проверка ждёт, пока очередь опустеет и завершится её последний чат.";
    unattended_permissions: "Permissions in chats that AutoSend starts", "Разрешения в чатах, которые запускает AutoSend";
    unattended_waits: "By the saved rules, else wait for me", "По сохранённым правилам, иначе ждать меня";
    unattended_allowed: "Allow all", "Разрешать всё";
    peak_hours: "Peak hours", "Часы пик";
    peak_hint: "In a model’s name, * stands for any characters. A window may end on the next day.",
        "В названии модели * заменяет любые символы. Интервал может заканчиваться на следующий день.";
    add_window: "Add a window", "Добавить интервал";
    remove_window: "Remove the window", "Убрать интервал";
    model_pattern: "Models", "Модели";
    timezone: "Time zone", "Часовой пояс";
    window_from: "From", "С";
    window_to: "Until", "До";
    weekdays: "Mon|Tue|Wed|Thu|Fri|Sat|Sun", "Пн|Вт|Ср|Чт|Пт|Сб|Вс";
    autofix: "AutoFix", "Автоисправление";
    autofix_hint: "The command runs after any turn of this agent that changed files. If it fails, its output goes back to the agent.",
        "Команда запускается после каждого ответа агента, изменившего файлы. Если она завершится ошибкой, вывод отправится агенту.";
    check_command: "Check command", "Команда проверки";
    autofix_tries: "Tries", "Попытки";
    budgets_and_limits: "Budgets and limits", "Бюджеты и ограничения";
    spent_so_far: "Today: {} · this month: {}", "Сегодня: {} · за месяц: {}";
    budgets_hint: "A limit stops AutoSend and AutoFix, and not your own prompts. A model without a price needs a limit in tokens.",
        "Лимит останавливает AutoSend и автоисправление, но не ваши сообщения. Модели без цены нужен лимит в токенах.";
    daily_budget: "A day, $|A day, tokens", "В день, $|В день, токенов";
    monthly_budget: "A month, $|A month, tokens", "В месяц, $|В месяц, токенов";
    chat_cap: "A chat, $|A chat, tokens", "На чат, $|На чат, токенов";
    no_limit: "No limit", "Без лимита";
    budget_timezone: "Time zone of the budgets", "Часовой пояс бюджетов";
    silence_minutes: "Longest silence, minutes", "Ожидание ответа, минут";
    max_title_length: "Maximum title length", "Максимальная длина заголовка";
    until_time: "until {}", "до {}";
    for_span: "for {} more", "ещё {}";
    waits_empty: "Empty, so it is not sent", "Пустой, поэтому не отправляется";
    waits_writing: "Held while it is being written", "Не отправится, пока идёт правка";
    waits_unconfirmed: "The connection was lost while it was being written.", "Связь прервалась, пока его писали.";
    waits_conflict: "Waits for you to choose a version", "Ждёт, когда вы выберете версию";
    waits_off: "AutoSend is off", "AutoSend выключен";
    waits_paused: "The queue is paused", "Очередь на паузе";
    waits_folder: "Waits for the agent to have a folder", "Ждёт, когда у агента появится папка";
    waits_earlier: "Waits for the prompts below", "Ждёт отправки нижних промптов";
    waits_peak: "Its model is in peak hours", "Ждёт: часы пик";
    waits_daily: "The daily budget is spent", "Дневной бюджет исчерпан";
    waits_monthly: "The monthly budget is spent", "Месячный бюджет исчерпан";
    waits_running: "Waits for the running chat", "Ждёт завершения текущего чата";
    waits_outage: "The last chat waits out the provider’s limit or outage", "Последний чат пережидает лимит или сбой поставщика";
    waits_check: "The check is running", "Идёт проверка";
    waits_tree: "The commit waits for another chat in this repository", "Коммит ждёт другой чат в этом репозитории";
    waits_commit: "Committing", "Идёт коммит";
    waits_starting: "Starting", "Запускается";
    retry_now: "Retry now", "Повторить сейчас";
    put_back: "Put back", "Вернуть в очередь";
    resume_queue: "Resume", "Продолжить";
    queue_is_paused: "The queue is paused.", "Очередь на паузе.";
    paused_failed: "Its chat failed.", "Её чат завершился ошибкой.";
    paused_stopped: "Its chat was stopped.", "Её чат остановили.";
    paused_cap: "Its chat reached the cap. Retry lets it spend as much again.",
        "Её чат достиг лимита. «Повторить» разрешит потратить ещё столько же.";
    paused_unpriced: "The model has no price, so a limit in money cannot hold. Add a limit in tokens, or a price in Settings.",
        "У модели нет цены, поэтому лимит в деньгах не работает. Добавьте лимит в токенах или цену в настройках.";
    paused_commit: "The commit was not made.", "Коммит не выполнен.";
    paused_start: "The next prompt cannot start.", "Следующий промпт не удаётся запустить.";
    paused_restored: "It was restored from a backup, so some of its prompts may have run already.",
        "Она восстановлена из резервной копии, и часть промптов могла уже выполниться.";
    run_summary: "Latest run", "Последний запуск";
    outcome_done: "Done", "Готово";
    outcome_stopped: "Stopped", "Остановлен";
    outcome_skipped: "Skipped", "Пропущен";
    outcome_put_back: "Put back", "Возвращён";
    in_commit: "commit {}", "коммит {}";
    check_passed: "the check passed", "проверка пройдена";
    check_failed: "the check failed", "проверка не пройдена";
    last_check_failed: "The last check failed. Show its output", "Последняя проверка не пройдена. Показать вывод";
    failure_limit: "The turn was stopped at a spending limit.", "Ответ остановлен: достигнут лимит расходов.";
    failure_undelivered: "The agent’s machine did not take the prompt.", "Машина агента не приняла промпт.";
    went_on_by_itself: "The agent went on by itself.", "Агент продолжил сам.";
    job_runs: "runs in the background", "работает в фоне";
    job_is_silent: "No output yet.", "Вывода пока нет.";
    stop_job: "Stop job", "Остановить";
    job_began: "Background job started: {}", "Запущен фоновый процесс: {}";
    job_completed: "Background job finished: {}", "Фоновый процесс завершился: {}";
    job_failed: "Background job failed: {}", "Фоновый процесс завершился с ошибкой: {}";
    job_stopped: "Background job stopped: {}", "Фоновый процесс остановлен: {}";
    job_ended: "Background job ended with its agent’s process: {}", "Фоновый процесс закрыт вместе с агентом: {}";
    error_job_goes_on: "The agent has not stopped the job. Try again.", "Агент не остановил процесс. Попробуйте ещё раз.";
    folder_is_untrusted: "The agent does not trust {}. It has no MCP servers or sub-agents there, and always asks. A trusted folder’s own settings can run commands.",
        "Агент не доверяет папке {}. В ней у него нет MCP-серверов и субагентов, и он всегда спрашивает. Настройки доверенной папки могут запускать команды.";
    trust_folder: "Trust this folder", "Доверять этой папке";
    folder_is_trusted: "It is trusted from the next prompt on.", "Папка станет доверенной со следующего промпта.";
    rule_trust: "trust in this folder", "доверие этой папке";
    try_earlier_session: "Go on in the earlier session", "Продолжить в прежней сессии";
    its_machine_is_offline: "Its machine is offline", "Его машина не в сети";
    not_withdrawn: "A prompt was not withdrawn.", "Промпт не отозван.";
    failure_silent: "The turn was stopped, because the agent had been silent for too long.",
        "Ответ остановлен: агент слишком долго молчал.";
    error_row_gone: "That prompt has been sent or deleted.", "Этот промпт уже отправлен или удалён.";
    error_row_changed: "That prompt has changed or has two versions. Look at it again.",
        "Этот промпт изменился, или у него две версии. Проверьте его.";
    error_queue_full: "A queue may hold {} prompts, of {} MB together.",
        "В очереди может быть {} промптов общим размером до {} МБ.";
    error_bad_timezone: "{} is not a time zone. Give a name such as Europe/Moscow.",
        "{} — не часовой пояс. Укажите название вида Europe/Moscow.";

    // Sub-agents
    subagents: "Sub-agents", "Субагенты";
    subagents_hint: "Call runs a sub-agent once and returns its result. Handoff passes the chat to it until it hands back. Click a chip to switch.",
        "Call вызывает субагента один раз и возвращает результат. Handoff передаёт ему диалог, пока он не вернёт управление. Нажмите на чип, чтобы переключить.";
    add_subagent: "Add from the library…", "Добавить из библиотеки…";
    switch_mode: "Switch between Call and Handoff", "Переключить между Call и Handoff";
    graph_instructions: "Instructions: when to use each", "Инструкция: когда к кому обращаться";
    graph_instructions_hint: "Hand questions about returns to the returns agent.",
        "Вопросы о возврате передавай агенту возвратов.";
    graph: "The agent and its sub-agents", "Агент и его субагенты";
    draft: "Draft", "Черновик";
    publish: "Publish", "Опубликовать";
    published_as: "Published, version {}", "Опубликовано, версия {}";
    run: "Run", "Запуск";
    run_unpublished: "The draft is not published, so its changes do not apply here.", "Черновик не опубликован, поэтому его изменения здесь не действуют.";
    run_outdated: "A newer version is published. Start a new chat to use it.", "Опубликована новая версия. Чтобы работать по ней, начните новый чат.";
    tool_call_agent: "Call", "Вызов агента";
    run_hint: "A new chat takes the last published version.", "Новый чат работает по последней опубликованной версии.";
    versions: "Versions", "Версии";
    versions_hint: "A chat keeps the version that it began with. Restoring one makes it the draft.",
        "Чат остаётся на версии, с которой начался. Восстановленная версия становится черновиком.";
    version_number: "Version {}", "Версия {}";
    restore_version: "Restore", "Восстановить";
    what_crosses: "What crosses", "Что передаётся";
    tool_is_named: "The agent knows it as the tool", "Агент видит его как инструмент";
    variables_in: "Variables that go in", "Переменные на входе";
    variables_out: "Variables that may come back", "Переменные, которые можно вернуть";
    add_variable: "Add a variable", "Добавить переменную";
    description: "Description", "Описание";
    required: "Required", "Обязательная";
    history_slice: "Slice of history: the last messages", "Срез истории: сколько последних сообщений передать";
    works_in: "It works in", "Рабочая папка субагента";
    in_parents_folder: "The parent’s folder, if on the same machine", "Общая, если машина та же";
    in_own_folder: "Its own folder", "Своя папка";
    files_do_not_cross: "Files do not cross machines. To remove a variable, clear its name.",
        "Файлы между машинами не передаются. Чтобы убрать переменную, сотрите её название.";
    files_stay: "The two agents are on different machines, so no files crossed.",
        "Агенты на разных машинах, поэтому файлы не переданы.";
    role_subagent: "Sub-agent", "Субагент";
    role_user: "User", "Пользователь";
    card_handoff: "Handed off to “{}”", "Управление передано агенту «{}»";
    card_handback: "Handed back to “{}”", "Управление возвращено агенту «{}»";
    card_failed: "The sub-agent failed. Back to “{}”", "Ошибка субагента. Управление возвращено агенту «{}»";
    card_offline: "The sub-agent is offline. Back to “{}”", "Субагент не в сети. Управление возвращено агенту «{}»";
    card_taken_back: "Taken back to “{}”", "Управление вручную возвращено агенту «{}»";
    card_reason: "Reason", "Причина";
    card_result: "Result", "Результат";
    variables_crossed: "Variables", "Переменные";
    card_history: "History", "История";
    no_history: "None crossed", "Не передавалась";
    next_message_goes_to: "The next message goes to", "Вам ответит";
    take_back: "Take control back", "Вернуть управление";
    call_is_running: "A sub-agent is working:", "Субагент работает:";
    call_needs_you: "A sub-agent needs you:", "Субагент ждёт вас:";
    timeline: "Timeline", "Хронология";
    seconds: "{} s", "{} с";
    error_handed_off: "A sub-agent has this chat. Take control back first.",
        "Чат сейчас у субагента. Сначала верните управление.";
    error_bad_variable_name: "“{}” cannot name a variable. Use up to 64 Latin letters, digits and _, and each name once.",
        "«{}» не подходит для переменной. Нужно до 64 латинских букв, цифр и знаков _, без повторов.";

    // An agent's dialogs
    manage: "Manage", "Управление";
    dialog_offline: "The agent’s machine is offline. What you have typed stays here until it is back.",
        "Машина агента не в сети. Введённое останется здесь, пока она не вернётся.";
    add: "Add", "Добавить";
    create: "Create", "Создать";
    pause: "Pause", "Приостановить";
    paused: "Paused", "На паузе";
    error_already_there: "“{}” is there already.", "«{}» уже есть.";
    error_secret_again: "A saved secret cannot be used here. Type it again.", "Сохранённый секрет здесь использовать нельзя. Введите его заново.";

    // Skills
    manage_skills: "Manage skills", "Управление навыками";
    skills_hint: "A skill is a folder with a SKILL.md: instructions that the agent follows when you pick the skill, or write /its-name.",
        "Навык — это папка с файлом SKILL.md: инструкция, которой агент следует, когда вы выбираете навык или пишете /его-имя.";
    own_skills: "The agent’s own", "Навыки агента";
    no_skills: "None yet", "Пока нет";
    tree_is_cut: "There are too many files to show all.", "Файлов слишком много, показаны не все.";
    new_skill: "New skill", "Новый навык";
    skill_name: "Skill’s name", "Имя навыка";
    skill_template: "What it does, and when to use it", "Что делает навык и когда его применять";
    new_file: "New file", "Новый файл";
    file_name: "File’s name", "Имя файла";
    upload_files: "Upload files", "Загрузить файлы";
    rename_or_move: "Rename or move", "Переименовать или переместить";
    new_path: "New path", "Новый путь";
    copy_to_agent: "Copy to another agent", "Копировать другому агенту";
    copy_hint: "The whole skill “{}” is copied, as it is saved.", "Копируется весь навык «{}» в сохранённом виде.";
    no_other_agents: "You have no other agent.", "Других агентов у вас нет.";
    source_text: "Text", "Текст";
    preview: "Preview", "Просмотр";
    saved: "Saved", "Сохранено";
    discard_edits: "Drop my edits", "Отбросить мои правки";
    overwrite: "Overwrite", "Перезаписать";
    not_editable: "This is not UTF-8 text, or is over 1 MB.", "Это не текст в UTF-8, или файл больше 1 МБ.";
    at_line: "Line {}:", "Строка {}:";
    no_front_matter: "the file should begin with a line of ---, then name and description.", "файл должен начинаться со строки ---, за которой идут name и description.";
    front_matter_unclosed: "no second line of --- closes the front matter.", "нет второй строки ---, которая закрывает заголовок.";
    front_matter_yaml: "this is not YAML ({}). A value with a colon in it needs quotes.", "это не YAML ({}). Значение с двоеточием нужно взять в кавычки.";
    front_matter_lacks: "the front matter needs a text as {}.", "в заголовке нужно текстовое поле {}.";
    front_matter_name: "name should be the folder’s name, {}.", "name должно совпадать с именем папки: {}.";
    error_file_changed: "The file has changed on disk since you opened it, so nothing was saved.", "Файл изменился на диске с тех пор, как вы его открыли, поэтому он не сохранён.";
    error_large_skill: "A file, or a skill that is copied, may take up to {} MB.", "Файл или копируемый навык может занимать не больше {} МБ.";

    // MCP servers
    mcp_hint: "Servers give the agent more tools. A change applies from its next turn.", "Серверы дают агенту дополнительные инструменты. Изменения действуют со следующего хода.";
    add_server: "Add server", "Добавить сервер";
    paste_json: "Paste JSON", "Вставить JSON";
    paste_hint: "From a server’s README or another program’s settings. Comments and trailing commas are fine.",
        "Из README сервера или настроек другой программы. Комментарии и лишние запятые не мешают.";
    stdio_server: "Program (stdio)", "Программа (stdio)";
    headers: "Headers", "Заголовки";
    secrets_hint: "Secrets are never shown again. Leave ••• to keep one, or type a new value over it.",
        "Секреты больше не показываются. Оставьте •••, чтобы сохранить значение, или введите новое.";
    server_is_on: "On", "Включён";
    test: "Test", "Проверить";
    tool_count: "It answers, with {} tool.|It answers, with {} tools.", "Отвечает: {} инструмент.|Отвечает: {} инструмента.|Отвечает: {} инструментов.";
    for_guests: "For guests", "Гостям";
    guests_may_use: "Guests of a widget may use: {}", "Гостям виджета доступны: {}";
    runtimes_servers: "From the runtime’s own settings", "Из настроек самой среды";
    runtimes_servers_hint: "Change these in their files, which MultiAgent never rewrites.", "Их меняют в этих файлах. MultiAgent их не перезаписывает.";
    error_bad_json: "Line {} is not JSON.", "В строке {} ошибка JSON.";
    error_no_servers: "No server was found. Each needs a name, as in \"name\": {\"command\": …} or \"name\": {\"url\": …}.",
        "Серверы не найдены. У каждого должно быть имя: \"имя\": {\"command\": …} или \"имя\": {\"url\": …}.";
    error_unsupported_server: "The server “{}” needs {}, which is not supported. Nothing was added.", "Серверу «{}» нужно {}, а это не поддерживается. Ничего не добавлено.";
    error_bad_server_name: "A server’s name may have up to 40 Latin letters, digits, - and _.", "В имени сервера может быть до 40 латинских букв, цифр, - и _.";
    error_bad_header: "Line {} of the headers is not “Name: value”.", "Строка {} в заголовках не имеет вида «Имя: значение».";

    // Tasks
    tasks: "Tasks", "Задачи";
    tasks_hint: "A task runs a script, a prompt or both on a schedule, on the agent’s machine.", "Задача по расписанию запускает на машине агента скрипт, промпт или то и другое.";
    new_task: "New task", "Новая задача";
    schedule: "Schedule", "Расписание";
    schedule_names: "Every 5 minutes|Every hour|Every day at 9:00|Weekdays at 9:00|Mondays at 9:00",
        "Каждые 5 минут|Каждый час|Каждый день в 9:00|По будням в 9:00|По понедельникам в 9:00";
    own_schedule: "Other", "Другое";
    next_run: "next: {}", "следующий запуск: {}";
    next_runs: "Next runs, by your clock: {}", "Ближайшие запуски по вашему времени: {}";
    script: "Script", "Скрипт";
    goes_on_if: "Notify or prompt", "Уведомить или отправить промпт";
    condition_names: "Always|If the output contains|If the output lacks|If the output matches a pattern|If the output has changed|If the exit code is|If the exit code is not",
        "Всегда|Если вывод содержит|Если вывод не содержит|Если вывод подходит под шаблон|Если вывод изменился|Если код выхода равен|Если код выхода не равен";
    condition_value: "Value", "Значение";
    task_prompt_hint: "Leave it empty to get the script’s output in a chat", "Оставьте пустым, чтобы получать вывод скрипта в чате";
    task_rules_hint: "A prompt begins a new chat. The budgets and the rule for permissions are those of the queue.",
        "Промпт начинает новый чат. Бюджеты и правило для разрешений — те же, что у очереди.";
    through_bot: "Also send through a bot", "Дублировать через бота";
    no_bot: "No", "Нет";
    time_limit: "Time limit, minutes", "Лимит времени, минут";
    run_now: "Run now", "Запустить сейчас";
    run_log: "Runs", "Журнал";
    no_runs: "It has not run yet.", "Запусков ещё не было.";
    run_running: "Running", "Выполняется";
    run_succeeded: "Succeeded", "Успешно";
    run_failed: "Failed", "Ошибка";
    run_by_hand: "by hand", "вручную";
    run_was_quiet: "no notification", "без уведомления";
    slots_missed: "{} earlier slot missed|{} earlier slots missed", "пропущен {} запуск|пропущено {} запуска|пропущено {} запусков";
    exit_code_is: "exit code {}", "код выхода {}";
    run_time_limit: "stopped at the time limit", "остановлен по лимиту времени";
    run_output_limit: "stopped at 16 MB of output", "остановлен: вывод больше 16 МБ";
    run_budget: "a spending limit was reached", "достигнут лимит расходов";
    run_interrupted: "MultiAgent went down during it", "прерван остановкой MultiAgent";
    run_cannot_start: "it could not start", "не удалось запустить";
    run_chat_failed: "its chat failed", "чат завершился ошибкой";
    task_printed: "The task’s output", "Вывод задачи";
    error_bad_cron: "This schedule never comes due, or is not cron. Write minute, hour, day, month and weekday, such as 0 9 * * 1-5.",
        "Это не cron, или такое время не наступит. Укажите минуту, час, день, месяц и день недели, например 0 9 * * 1-5.";
    error_bad_pattern: "The pattern is not a regular expression: {}", "Шаблон не является регулярным выражением: {}";
    error_empty_task: "A task needs a script or a prompt, and a condition needs a script.", "Задаче нужен скрипт или промпт, а условию — скрипт.";
    error_task_running: "The task is running already.", "Задача уже выполняется.";

    // Bots
    bots: "Bots", "Боты";
    bots_hint: "Talk to this agent in Telegram. Only people whom you pair are answered, and they can do through it all that you can.",
        "Общайтесь с агентом в Telegram. Бот отвечает только тем, кого вы подключили, и они могут через агента всё то же, что и вы.";
    add_bot: "Add Telegram bot", "Добавить бота Telegram";
    bot_token: "Token", "Токен";
    bot_token_hint: "Send /newbot to @BotFather in Telegram to get one.", "Чтобы получить его, отправьте /newbot боту @BotFather в Telegram.";
    token_is_saved: "Saved. Type a new one to replace it", "Сохранён. Введите новый, чтобы заменить";
    bot_language: "The bot’s own messages", "Язык служебных сообщений";
    bot_api_url: "Bot API address", "Адрес Bot API";
    bot_connecting: "Connecting", "Подключается";
    bot_failing: "Not connected", "Нет связи";
    last_error: "Last error", "Последняя ошибка";
    pair_person: "Pair a person", "Подключить человека";
    pairing_hint: "Send this to the bot within an hour. It pairs one person.", "Отправьте это боту в течение часа. Код подключает одного человека.";
    open_in_telegram: "Open in Telegram", "Открыть в Telegram";
    unpair: "Unpair", "Отключить";
    error_bad_token: "A bot’s token looks like 123456:ABC-DEF.", "Токен бота выглядит так: 123456:ABC-DEF.";

    // The widget
    widget: "Widget", "Виджет";
    widget_hint: "This agent’s chat on your own site, for people without an account.", "Чат с этим агентом на вашем сайте — для людей без учётной записи.";
    widget_is_on: "On", "Включён";
    embed: "Embed", "Встроить";
    turn_off: "Turn off", "Выключить";
    widget_sites: "Sites that may show it", "Сайты, где он разрешён";
    widget_tools_hint: "Guests get no files and no skills, and only the tools that you tick under MCP servers. The budget’s day is in UTC.",
        "Гостям недоступны файлы и навыки, а из инструментов — только отмеченные в «MCP-серверах». Сутки бюджета считаются по UTC.";
    messages_per_minute: "A guest’s messages a minute", "Сообщений гостя в минуту";
    new_guests_per_hour: "New guests an hour", "Новых гостей в час";
    guests_spent: "Guests have spent today: {}", "Гости потратили сегодня: {}";
    guest: "Guest", "Гость";
    guest_chats: "Guest chats", "Чаты гостей";
    guest_read_only: "A guest’s chat from the widget. Only the guest writes here.", "Чат гостя из виджета. Писать сюда может только гость.";
    guest_greeting: "How can we help?", "Чем можем помочь?";
    guest_failure: "There was no answer. Please send your message again.", "Ответить не удалось. Пожалуйста, отправьте сообщение ещё раз.";
    guest_reconnecting: "No connection. Reconnecting…", "Нет связи. Подключаемся…";
    error_not_published: "Publish the agent first.", "Сначала опубликуйте агента.";
    error_not_for_guests: "Only your own built-in agents can talk to guests, and “{}” is not one.",
        "С гостями могут говорить только ваши собственные встроенные агенты, а «{}» — не такой.";
    error_long_guest_prompt: "A message may have up to {} characters.", "В сообщении может быть не больше {} символов.";
    error_slow_down: "Too many messages. Try again in a minute.", "Слишком много сообщений. Повторите через минуту.";
    error_unavailable: "The chat is not available now. Please come back later.", "Чат сейчас недоступен. Пожалуйста, зайдите позже.";

    // The fleet
    fleet: "Fleet", "Машины";
    machine: "Machine", "Машина";
    online: "Online", "На связи";
    offline: "Offline", "Не на связи";
    revoked: "Revoked", "Отключена";
    hubs_machine: "The hub’s own", "Здесь работает хаб";
    no_machines: "No machines yet", "Машин пока нет";
    no_machine_hint: "Add a machine of your own, or ask someone to share an agent with you.",
        "Добавьте свою машину или попросите коллегу открыть вам доступ к агенту.";
    offline_hint: "Check that its node is running and has the hub’s version. Its chats can still be read and searched.",
        "Проверьте, что узел запущен и его версия совпадает с версией хаба. Чаты по-прежнему можно читать и искать.";
    machine_is_offline: "The agent’s machine is offline. A message waits until it is back.",
        "Машина агента не на связи. Сообщение дождётся её возвращения.";
    queued_for_machine: "Waiting for the machine to come back", "Ждёт, когда машина выйдет на связь";
    fleet_waiting: "Waiting", "Ждут";
    fleet_queued: "Queued", "Очередь";
    fleet_today: "Today", "Сегодня";
    add_machine: "Add machine", "Добавить машину";
    add_machine_hint: "Run this on the other machine. The key works once, within an hour, and the machine becomes yours.",
        "Выполните команду на другой машине. Ключ действует час и только один раз; машина станет вашей.";
    download_binary: "Download MultiAgent from this hub (same system and processor)",
        "Скачать MultiAgent с этого хаба (та же система и процессор)";
    install_service: "Keep it running as a user service", "Запускать как службу пользователя";
    trust_network: "The network is trusted, such as a VPN: send the key unencrypted",
        "Сеть доверенная, например VPN: передать ключ без шифрования";
    address_is_loopback: "The hub’s address is a local one, so no other device can reach it.",
        "У хаба локальный адрес, другие устройства до него не достучатся.";
    address_is_plain: "The hub’s address is plain HTTP, so keys and chats would travel unencrypted.",
        "Хаб работает по HTTP, поэтому ключи и чаты пойдут без шифрования.";
    address_fix: "Put it behind an HTTPS proxy and give that as --public-url, or start it like this:",
        "Поставьте его за HTTPS-прокси и укажите адрес в --public-url либо запустите так:";
    error_not_revoked: "Revoke the machine first.", "Сначала отзовите доступ машины.";
    clear_machine: "Remove from the list", "Убрать из списка";
    clear_machine_question: "Remove “{}” and its agents from the lists? Its chats and their spend stay. It comes back if it joins again.",
        "Убрать «{}» и её агентов из списков? Её чаты и расходы останутся. Она вернётся, если подключится снова.";
    revoke_machine: "Revoke the machine", "Отключить машину";
    revoke_machine_question: "Cut {} off? Its chats stay, and it can join again with a new key.",
        "Отключить {}? Чаты останутся, а машину можно будет подключить заново с новым ключом.";

    // People
    people: "People", "Участники";
    people_hint: "Admins manage accounts and machines. The role opens nobody’s chats.",
        "Администраторы управляют учётными записями и машинами. Чужие чаты эта роль не открывает.";
    role_admin: "Admin", "Администратор";
    role_member: "Member", "Участник";
    make_admin: "Make admin", "Назначить админом";
    make_member: "Make member", "Снять права";
    disable: "Disable", "Заблокировать";
    enable: "Enable", "Разблокировать";
    disabled: "Disabled", "Заблокирован";
    invite: "Invite", "Пригласить";
    create_link: "Create the link", "Создать ссылку";
    open_invitation: "Unused invitation", "Неиспользованное приглашение";
    invitation_hint: "Send this link. It makes one account, within a week, and is not shown again.",
        "Отправьте эту ссылку. По ней можно создать одну учётную запись в течение недели; больше она не покажется.";
    second_account: "With a second account, this machine’s agents run in a sandbox, which keeps them out of private chats. They can then write only their project, their own state and the usual caches, and running turns are stopped. It needs bubblewrap: check with “{}”. Instead, you can run the node as another user of the machine, or turn private chats off. Nobody sees your existing chats.",
        "Со второй учётной записью агенты на этой машине работают в песочнице, закрывающей от них личные чаты. Писать они смогут только в проект, своё состояние и обычные кэши, а текущие ответы будут остановлены. Нужен bubblewrap: проверьте командой «{}». Вместо этого можно запустить узел от другого пользователя системы или выключить личные чаты. Ваши прежние чаты никто не увидит.";
    workspace_name: "Workspace name", "Название рабочего пространства";
    allow_private: "Allow private chats", "Разрешить личные чаты";
    allow_private_hint: "With several accounts, they put all agents on this machine in a sandbox. Only “owner” can switch this.",
        "При нескольких учётных записях все агенты на этой машине работают в песочнице. Переключает только «owner».";
    invited: "You are invited", "Вас пригласили";
    invited_hint: "Choose a name and a password for your account.", "Придумайте имя и пароль для своей учётной записи.";
    create_account: "Create the account", "Создать учётную запись";
    sign_ins: "Signed-in browsers", "Активные входы";
    this_browser: "This browser", "Этот браузер";
    by_password: "By password", "По паролю";
    by_link: "By a link", "По ссылке";
    by_phone_link: "By QR code", "По QR-коду";
    by_sso: "By single sign-on", "Через единый вход";
    add_phone: "Add phone", "Добавить телефон";
    add_phone_hint: "Scan this with the phone’s camera. It signs in as you once, within 10 minutes.",
        "Наведите камеру телефона. Код один раз выполнит вход от вашего имени и действует 10 минут.";
    qr_code: "QR code", "QR-код";
    sso_sign_in: "Continue with single sign-on", "Продолжить через единый вход";
    sso_link: "Connect single sign-on", "Подключить единый вход";
    sso_linked: "Single sign-on is connected.", "Единый вход подключён.";
    sso_failed: "Single sign-on failed. Try again; the hub’s log names the cause.",
        "Единый вход не удался. Попробуйте ещё раз; причина записана в журнале хаба.";
    sso_stranger: "You have no account here. Ask an admin for an invitation, or sign in with a password and connect single sign-on in Settings.",
        "У вас нет учётной записи. Попросите приглашение у администратора или войдите по паролю и подключите единый вход в настройках.";
    error_name_taken: "That name is taken.", "Это имя уже занято.";
    error_owner_only: "Only the owner can do this.", "Это может только владелец.";

    // Sharing and private chats
    share_agent: "Share the agent", "Доступ к агенту";
    shared_with: "Shared with", "Доступ";
    everyone: "Everyone", "Все";
    level_none: "No access", "Нет доступа";
    level_read: "Read", "Чтение";
    level_prompt: "Prompt", "Чтение и запросы";
    share_hint: "They see the chats that start here from now on, except private ones. An earlier or terminal chat is shared from its own menu.",
        "Им будут видны чаты, начатые здесь с этого момента, кроме личных. Более ранний или терминальный чат открывается через его меню.";
    share_chat: "Show to all who share its agent", "Показать всем, кому доступен агент";
    unshare_chat: "Hide from those who share its agent", "Скрыть от тех, кому доступен агент";
    read_only_chat: "You can read this chat, but not prompt its agent.",
        "Этот чат можно читать, но писать агенту нельзя.";
    error_forbidden_folder: "{} is outside the agent’s folder, or holds MultiAgent’s own data.",
        "{} находится вне папки агента или содержит данные самого MultiAgent.";
    private: "Private", "Личные";
    private_chat: "Private chat", "Личный чат";
    new_private_chat: "Talk in private", "Новый личный чат";
    no_private_chats: "No private chats yet", "Личных чатов пока нет";
    no_private_chats_hint: "Talk to an agent one to one. It sees no project and no other chat.",
        "Поговорите с агентом один на один. Он не видит ни проектов, ни других чатов.";
    private_readers: "Nobody else in the workspace sees this chat, admins included, and the agent works in a folder of this chat’s own. Whoever operates the hub or the agent’s machine can still read it, and so can the model’s provider.",
        "Этот чат не видит никто в рабочем пространстве, включая администраторов, а агент работает в отдельной папке чата. Прочитать его всё же могут те, кто обслуживает хаб или машину агента, и поставщик модели.";
    private_off: "Private chats are turned off", "Личные чаты выключены";
    private_off_hint: "The hub’s owner can turn them on in Settings.", "Владелец хаба может включить их в настройках.";
    only_builtin_is_private: "Without a sandbox, only a built-in agent can hold a private chat. The machine says: {}",
        "Без песочницы личный чат возможен только со встроенным агентом. Машина сообщает: {}";
    sandbox_missing: "This agent must run in a sandbox, and its machine has none: {}",
        "Этому агенту нужна песочница, а на его машине её нет: {}";
    error_not_in_private: "A private chat cannot have that, because others would learn of it.",
        "Для личного чата это недоступно: об этом узнали бы другие.";

    // Changes and files
    changes_and_files: "Changes and files", "Изменения и файлы";
    changes: "Changes", "Изменения";
    files: "Files", "Файлы";
    no_repository: "The folder is not in a git repository", "Папка не в git-репозитории";
    no_repository_hint: "Changes are shown only for a repository. The files are on the other tab.",
        "Изменения видны только для репозитория. Файлы — на соседней вкладке.";
    no_changes: "Nothing has changed since this chat began.", "С начала чата ничего не изменилось.";
    changes_inexact: "Counted from the last commit before this chat, so earlier uncommitted work shows too.",
        "Отсчёт идёт от последнего коммита до начала чата, поэтому видны и более ранние незакоммиченные правки.";
    file_added: "Added", "Добавлен";
    file_modified: "Modified", "Изменён";
    file_deleted: "Deleted", "Удалён";
    committed: "committed", "в коммите";
    no_text_diff: "There are no lines to show: the file is binary, empty or very large, or only its mode changed.",
        "Строк для показа нет: файл двоичный, пустой или очень большой, либо изменились только права.";
    more_files: "And {} more file|And {} more files", "И ещё {} файл|И ещё {} файла|И ещё {} файлов";
    commits: "Commits", "Коммиты";
    commit_message: "Commit message", "Описание коммита";
    commit_files: "Commit {} file|Commit {} files", "Закоммитить {} файл|Закоммитить {} файла|Закоммитить {} файлов";
    in_worktree: "Own worktree", "Отдельный worktree";
    worktree_unmerged: "It holds work that {} lacks.", "В нём есть работа, которой нет в {}.";
    worktree_merged: "All its work is in {}.", "Вся его работа уже в {}.";
    merge: "Merge", "Слить";
    discard: "Discard", "Отбросить";
    discard_worktree: "Discard the worktree", "Отбросить worktree";
    discard_hint: "Its files and its branch are removed, with all work that is not merged. This cannot be undone. The chat stays.",
        "Его файлы и ветка будут удалены вместе со всей неслитой работой. Отменить это нельзя. Чат останется.";
    remove_worktree: "Remove the worktree", "Удалить worktree";
    empty_folder: "The folder is empty.", "Папка пуста.";
    file_is_cut: "Only the start is shown. Download the file to see all of it.",
        "Показано только начало. Скачайте файл, чтобы увидеть всё.";
    binary_file: "This is not a text file. It can be downloaded.", "Это не текстовый файл. Его можно скачать.";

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
    show_later: "Show later messages", "Показать более поздние сообщения";
    jump_to_end: "Jump to the latest message", "К последнему сообщению";
    folded_steps: "{} earlier step|{} earlier steps", "Ещё {} шаг|Ещё {} шага|Ещё {} шагов";
    thinking: "Thinking", "Размышления";
    autofix_prompt: "AutoFix: the check failed", "Автоисправление: проверка не пройдена";
    mcp_test_failed: "The server did not start, or did not answer:", "Сервер не запустился или не ответил:";
    todos: "To-do list", "Список задач";
    done_of: "{} of {}", "{} из {}";
    image: "Image", "Изображение";
    raw_json: "Raw JSON", "Исходный JSON";
    open_whole: "Open in full", "Открыть целиком";
    download_whole: "Cut for display. Download all {}", "Показано начало. Скачать целиком, {}";
    tokens: "{} tokens", "{} ток.";
    tokens_in_out: "{} in · {} out", "вход {} · выход {}";
    tokens_detail: "Input {} · output {} · cache read {} · cache write {}", "Вход {} · выход {} · чтение кэша {} · запись в кэш {}";
    tokens_per_second: "{} tok/s", "{} ток./с";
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
    agent_asks: "The agent asks", "Вопрос агента";
    answer: "Answer", "Ответить";
    skip: "Skip", "Пропустить";
    own_answer: "In your own words", "Своими словами";
    skipped_question: "Skipped", "Пропущено";
    failure_model: "The model call failed.", "Запрос к модели не удался.";
    failure_resume: "The agent cannot resume this chat just now. If it is open in a terminal, close it there.",
        "Агент сейчас не может продолжить этот чат. Если чат открыт в терминале, закройте его там.";
    failure_folder: "This chat’s folder is gone, or its transcript does not name one. Restore it, or continue with another agent and name a folder.",
        "Папка этого чата удалена или не указана в истории. Восстановите её или продолжите с другим агентом, указав папку.";
    failure_skill: "This chat’s skill is gone. Pick another, or none.",
        "Навык этого чата удалён. Выберите другой или «Нет навыка».";
    failure_choice: "The agent does not take the chosen model or mode. Pick another.",
        "Агент не принимает выбранную модель или режим. Выберите другое значение.";
    failure_launch: "The agent could not be started.", "Не удалось запустить агента.";
    failure_exited: "The agent’s process ended during the turn. The next message starts it again.",
        "Процесс агента завершился посреди хода. Следующее сообщение запустит его заново.";
    failure_signed_out: "The agent is not signed in. Run this on its machine, then send the message again:",
        "Агент не авторизован. Выполните на его машине и отправьте сообщение ещё раз:";
    failure_adapter: "The agent’s ACP adapter was not installed. Install it, then send the message again.",
        "ACP-адаптер агента не был установлен. Установите его и отправьте сообщение ещё раз.";
    failure_node_js: "The agent needs a newer Node.js. Run this on its machine, then restart MultiAgent:",
        "Агенту нужен более новый Node.js. Выполните на его машине и перезапустите MultiAgent:";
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
    command: "Command", "Команда";
    new_agent: "New agent", "Новый агент";
    edit_agent: "Edit the agent", "Изменить агента";
    remove_agent: "Remove the agent", "Удалить агента";
    remove_agent_question: "Remove {}? Its keys, variables and rules are erased. Its chats stay, and can go on with another agent.",
        "Удалить агента {}? Его ключи, переменные и правила будут стёрты. Чаты останутся, их можно продолжить с другим агентом.";
    runtime: "Kind", "Тип";
    builtin_runtime: "Built-in: talks to a model API", "Встроенный: через API модели";
    acp_runtime: "Any ACP command", "Любая ACP-команда";
    acp_command_hint: "A program that speaks the Agent Client Protocol", "Программа с поддержкой Agent Client Protocol";
    usual_command: "The usual one", "Обычная";
    default_model: "Default model", "По умолчанию";
    agent_folder_hint: "Where its new chats start", "Где начинаются его новые чаты";
    instructions: "Instructions", "Инструкции";
    permissions: "Permissions", "Разрешения";
    asks_first: "Ask before risky tools", "Спрашивать перед опасными действиями";
    never_asks: "Allow everything", "Разрешать всё";
    variables: "Environment variables", "Переменные окружения";
    variables_hint: "NAME=value, one to a line. Values are not shown again.",
        "ИМЯ=значение, по одной в строке. Значения больше не показываются.";
    mcp_servers: "MCP servers", "MCP-серверы";
    projects_seen: "Projects in your history", "Проекты из истории";
    projects_seen_hint: "An agent of a project starts its chats in that folder, and gets the new ones that you begin there in a terminal.",
        "Агент проекта начинает чаты в его папке и получает новые чаты, начатые там в терминале.";
    make_agent: "Make an agent", "Сделать агентом";
    openai_compatible: "OpenAI-compatible (Ollama, llama.cpp and others)",
        "Совместимый с OpenAI (Ollama, llama.cpp и другие)";
    address: "Address", "Адрес";
    api_key: "API key", "API-ключ";
    key_is_saved: "Saved. Type to replace it", "Сохранён. Введите новый, чтобы заменить";
    key_optional: "A local server may need none", "Если сервер его требует";
    model_hint: "Listed once the server answers", "Список даст сервер";
    context_window: "Context window, tokens", "Окно контекста, токены";
    test_connection: "Test the connection", "Проверить подключение";
    testing: "Testing…", "Проверяем…";
    save_anyway: "Save anyway", "Всё равно сохранить";
    model_answers: "The model answers.", "Модель отвечает.";
    fault_unknown_host: "No machine has that name. Check the address.", "Такого имени в сети нет. Проверьте адрес.";
    fault_unreachable: "Nothing answers at that address. Check the port, and that the server is running.",
        "По этому адресу никто не отвечает. Проверьте порт и запущен ли сервер.";
    fault_tls: "The secure connection failed. The certificate is not trusted, or the server speaks plain http://.",
        "Защищённое соединение не установлено: сертификату нет доверия или сервер работает по http://.";
    fault_timeout: "The server did not answer in time.", "Сервер не ответил вовремя.";
    fault_key: "The server refused the key, or needs one.", "Сервер не принял ключ или требует его.";
    fault_not_an_api: "The server has no such API or no list of models there. Check the kind and the path, which often ends in /v1, or type the model’s name.",
        "По этому адресу нет такого API или списка моделей. Проверьте тип API и путь (обычно он кончается на /v1) или введите название модели.";
    fault_no_such_model: "The server has no such model.", "На сервере нет такой модели.";
    fault_rate_limit: "The key has reached its rate limit or quota.", "У ключа исчерпан лимит запросов или квота.";
    fault_server: "The server has a fault of its own.", "На стороне сервера произошёл сбой.";
    fault_refused: "The server refused the request.", "Сервер отклонил запрос.";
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
    // This device
    this_device: "On this device", "На этом устройстве";
    push: "Notifications", "Уведомления";
    push_hint: "When a chat finishes, fails or needs you, a queue stops, or a machine goes offline. They travel encrypted through your browser’s vendor.",
        "Когда чат завершился, прервался с ошибкой или ждёт вас, остановилась очередь или машина потеряла связь. Они идут в зашифрованном виде через производителя браузера.";
    push_refused: "The browser blocks notifications from this site. Allow them in its site settings.", "Браузер запрещает уведомления этого сайта. Разрешите их в настройках сайта.";
    push_insecure: "Notifications need HTTPS.", "Для уведомлений нужен HTTPS.";
    push_unsupported: "This browser has no notifications. On an iPhone, add the app to the Home Screen first.", "В этом браузере нет уведомлений. На iPhone сначала добавьте приложение на экран «Домой».";
    push_failed: "The browser could not subscribe. Check the connection and try again.", "Браузер не смог подписаться. Проверьте связь и повторите.";
    sound_message: "A sound for a new message", "Звук нового сообщения";
    sound_finished: "A sound for a finished answer", "Звук завершения ответа";
    sound_error: "A sound for an error", "Звук ошибки";
    alert_finished: "Finished: {}", "Готово: {}";
    alert_needs_you: "Needs you: {}", "Ждёт вас: {}";
    alert_failed: "Failed: {}", "Ошибка: {}";
    alert_offline: "The machine {} is offline", "Машина {} не в сети";
    waits_for_hub: "It is sent when the connection is back", "Отправится, когда появится связь";
    waits_in_tab: "It is sent when the connection is back, if this tab is still open", "Отправится, когда появится связь, если не закрывать вкладку";
    not_sent: "A waiting prompt was not sent.", "Ожидавший промпт не отправлен.";
    copy_and_drop: "Copy and remove it", "Скопировать и убрать";
    nothing_kept: "Chats that you open on this device can then be read without a connection.", "Чаты, которые вы откроете на этом устройстве, потом можно читать без связи.";
    dictate: "Dictate", "Голосовой ввод";
    listening: "Listening. Press the microphone to finish.", "Слушаю. Нажмите на микрофон, чтобы закончить.";
    transcribing: "Transcribing…", "Распознаём…";
    voice_vendor: "This hub has no transcription service, so your browser will recognise the speech. It may send the recording to its vendor, such as Google or Apple.",
        "На хабе не настроено распознавание речи, поэтому её будет распознавать браузер. Он может отправить запись своему производителю, например Google или Apple.";
    voice_insecure: "The browser gives the microphone only to a site on HTTPS or on localhost.", "Браузер даёт микрофон только сайтам на HTTPS или на localhost.";
    voice_refused: "The microphone is blocked for this site. Allow it in the browser’s site settings.", "Этому сайту запрещён микрофон. Разрешите его в настройках сайта в браузере.";
    voice_no_microphone: "No microphone was found, or another program is using it.", "Микрофон не найден или занят другой программой.";
    voice_silence: "No speech was heard.", "Речи не слышно.";
    voice_unsupported: "This browser cannot recognise speech now. Start the hub with --transcription-url to dictate in any browser.",
        "Этот браузер сейчас не может распознать речь. Запустите хаб с --transcription-url, и диктовка заработает в любом.";
    shortcuts: "Keyboard shortcuts", "Горячие клавиши";
    shortcuts_hint: "Single keys work outside a text field, in any layout.", "Одиночные клавиши работают вне полей ввода, в любой раскладке.";
    next_chat: "Next chat", "Следующий чат";
    previous_chat: "Previous chat", "Предыдущий чат";
    next_waiting: "A chat that needs you", "Чат, который ждёт вас";
    write_message: "Write a message", "Написать сообщение";
    go_to_place: "Chats, Private, Agents and the other places", "Чаты, Личные, Агенты и другие разделы";
    leave_field: "Leave the message box", "Выйти из поля сообщения";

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
    error_bad_cursor: "This page of the list is out of date. Go back to the first page.",
        "Эта страница списка устарела. Вернитесь в начало.";
    error_label_exists: "This agent already has a label of that name.", "У агента уже есть метка с таким названием.";
    error_no_such_skill: "The agent has no skill {}.", "У агента нет навыка {}.";
    error_bad_address: "{} is not an address. It starts with http:// or https://, and holds no password.",
        "{} — не адрес. Он начинается с http:// или https:// и не содержит пароля.";
    error_bad_variable: "Line {} of the variables is not NAME=value.", "Строка {} в переменных не вида ИМЯ=значение.";
    error_bad_key: "The key has a space or a letter that no key has. Copy it again.",
        "В ключе есть пробел или лишний символ. Скопируйте его заново.";
    error_no_model: "Pick a model, or type its name.", "Выберите модель или введите её название.";
    error_bad_answer: "This needs an answer: {}", "Нужен ответ: {}";
    error_large_attachments: "A message takes up to {} files, of {} MB together.",
        "К сообщению можно прикрепить до {} файлов общим размером {} МБ.";
    error_upload_gone: "An attachment has expired. Remove it and attach it again.",
        "Срок хранения вложения истёк. Уберите его и прикрепите заново.";
    error_large_file: "Files over {} MB cannot be downloaded.", "Файлы больше {} МБ скачать нельзя.";
    error_outside_folder: "This path leads outside the folder.", "Этот путь ведёт за пределы папки.";
    error_busy: "The agent is still working. Stop it, or wait for it to finish.",
        "Агент ещё работает. Остановите его или дождитесь ответа.";
    error_nothing_to_retry: "The chat has gone on since that failure.", "После этой ошибки чат уже продолжился.";
    error_uncommitted: "Commit the worktree’s changes first.", "Сначала закоммитьте изменения в worktree.";
    error_changes_moved: "The files changed after they were shown. Look at them again.",
        "Файлы изменились после того, как были показаны. Посмотрите их ещё раз.";
    error_ignored_files: "The worktree holds files that git ignores, which only Discard removes: {}",
        "В рабочей копии есть файлы, которые git игнорирует. Удалить их можно только вместе с работой: {}";
    error_unmerged: "The chat’s worktree holds work that is not merged. Merge or discard it in the Changes panel first.",
        "В worktree чата есть неслитая работа. Сначала слейте или отбросьте её на панели «Изменения».";
    error_conflict: "Nothing was merged, because these files conflict: {}. Ask the agent to merge the project’s branch into its own first.",
        "Слияние отменено из-за конфликтов в файлах: {}. Попросите агента сначала влить ветку проекта в свою.";
    error_disk_full: "The disk is full, and nothing was saved. Make room and try again.", "Диск заполнен, ничего не сохранено. Освободите место и повторите.";
    error_long_recording: "A recording may take {} MB.", "Запись может занимать не больше {} МБ.";
    error_transcription: "The recording was not transcribed: {}.", "Не удалось распознать запись: {}.";
    error_node_offline: "The agent’s machine is offline.", "Машина агента не в сети.";
    mistake_no_such_account: "There is no account named {}.",
        "Учётной записи «{}» нет.";
    mistake_too_many_devices: "A sign-in or a token may have {} subscriptions.",
        "У одного входа может быть не больше {} подписок на уведомления.";
    mistake_bad_date: "“{}” is neither a date like 2026-01-31 nor an RFC 3339 time.",
        "«{}» — не дата вида 2026-01-31 и не время по RFC 3339.";
    mistake_local_machine: "The hub’s own machine has no credential; use --no-local-node.",
        "У машины хаба нет ключа, который можно отозвать. Запустите хаб с --no-local-node.";
    mistake_subagent_gone: "The sub-agent “{}” was removed, or you may no longer prompt it; take it out first.",
        "Субагент «{}» удалён или больше вам недоступен. Сначала уберите его.";
    mistake_too_many_subagents: "An agent may have 30 sub-agents.",
        "У агента может быть не больше 30 субагентов.";
    mistake_subagent_twice: "Name each sub-agent once, and not the agent itself.",
        "Каждого субагента можно указать один раз, а самого агента — нельзя.";
    mistake_large_subagent: "A sub-agent may be shown 100 messages, and have 30 variables each way.",
        "Субагенту можно показать до 100 сообщений и задать до 30 переменных в каждую сторону.";
    mistake_leaves_worktree: "A chat cannot leave its worktree; merge or discard that first.",
        "Чат не может покинуть свой worktree. Сначала слейте или отбросьте его.";
    mistake_too_many_chats: "At most {} chats can be changed at once.",
        "За один раз можно изменить не больше {} чатов.";
    mistake_fixed_account: "Neither owner nor your own account can be changed.",
        "Нельзя изменить ни owner, ни собственную учётную запись.";
    mistake_private_folder: "A private chat works in a folder of its own.",
        "Приватный чат работает в собственной папке.";
    mistake_bad_share: "Name each person once, with read or prompt.",
        "Укажите каждого человека один раз: для чтения или для запросов.";
    mistake_builtin_command: "A built-in agent takes no command.",
        "Встроенному агенту команда не нужна.";
    mistake_needless_provider: "Only a built-in agent takes a provider.",
        "Провайдер задаётся только встроенному агенту.";
    mistake_too_many_servers: "An agent may have {} MCP servers.",
        "У агента может быть не больше {} MCP-серверов.";
    mistake_bad_grant_name: "A variable or a provider is granted by its name alone.",
        "Переменную или провайдера укажите только по имени.";
    mistake_bad_grant_path: "“{}” must begin with / or ~/, and have no ...",
        "Путь «{}» должен начинаться с / или ~/ и не содержать «..».";
    mistake_unsettable_variable: "“{}” cannot be set as a variable.",
        "«{}» нельзя задать как переменную.";
    mistake_bad_server: "The MCP server “{}” needs either a command, or a url that starts with http:// or https://.",
        "MCP-серверу «{}» нужна либо команда, либо адрес, который начинается с http:// или https://.";
    mistake_no_commit_message: "A commit needs a message.",
        "Коммиту нужно сообщение.";
    mistake_moved_into_itself: "A folder cannot be moved into itself.",
        "Папку нельзя переместить в неё саму.";
    mistake_bad_widget: "A widget may list 50 sites, and its budget cannot be negative.",
        "У виджета может быть до 50 сайтов, а его бюджет не может быть отрицательным.";
    mistake_open_quote: "A quote in the command is not closed.",
        "В команде не закрыта кавычка.";
    mistake_large_configuration: "A configuration may take 1 MB.",
        "Конфигурация может занимать не больше 1 МБ.";
    mistake_bad_time: "“{}” is not a time; write it as HH:MM.",
        "«{}» — не время. Запишите его как ЧЧ:ММ.";
    mistake_bad_peak_window: "A peak window needs a model pattern, and weekdays from 1 to 7.",
        "Для часов пик нужны шаблон модели и дни недели.";
    mistake_negative_limit: "A limit cannot be negative.",
        "Лимит не может быть отрицательным.";
    mistake_too_many_tries: "AutoFix takes at most 20 tries.",
        "У AutoFix может быть не больше 20 попыток.";
    mistake_bad_silence: "The silence must be from a second to a day.",
        "Время тишины — от секунды до суток.";
    mistake_long_job_wait: "Background jobs can be waited for a day at most.",
        "Фоновые процессы можно ждать не дольше суток.";
    mistake_renaming_partial_chat: "Only its owner can rename this chat, since you or they see just a part of it.",
        "Переименовать этот чат может только владелец: вам или ему видна лишь его часть.";
    mistake_bad_title_length: "A title may be from 1 to 200 characters long.",
        "Длина названия — от 1 до 200 символов.";
    mistake_too_many_windows: "An agent may have 50 peak windows.",
        "У агента может быть не больше 50 периодов пик.";
    mistake_long_check_command: "The check command may take 16 KB.",
        "Команда проверки может занимать не больше 16 КБ.";
    mistake_tree_busy: "Another chat is working in this repository, so the commit before sending cannot be made yet.",
        "В этом репозитории работает другой чат, поэтому коммит перед отправкой пока сделать нельзя.";
    mistake_too_many_tasks: "An agent may have {} tasks.",
        "У агента может быть не больше {} задач.";
    mistake_large_task: "A script may take 64 KB, and a run from a second to a day.",
        "Скрипт может занимать до 64 КБ, а запуск — длиться от секунды до суток.";
    error_invalid: "The request was refused: {}", "Запрос отклонён: {}";
    error_unreachable: "The hub did not answer. Check the connection and try again.", "Хаб не ответил. Проверьте связь и повторите.";
    error_internal: "Something failed in the hub. Its log says what.", "В хабе произошёл сбой. Подробности — в его журнале.";

    // Who sees a chat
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

    // The sandbox, accounts and signing in
    recap_member: "Someone other than the machine’s owner has joined in. {} goes on apart from the owner’s other chats, from a recap.",
        "В чат написал не владелец машины. {} продолжает отдельно от остальных чатов владельца, по пересказу.";
    prompt_gives_a_shell: "“Prompt” gives a shell in the agent’s folder, with the agent’s login, variables and MCP servers.",
        "«Чтение и запросы» даёт право выполнять команды в папке агента — с его входом, переменными и MCP-серверами.";
    grants: "Private chats and other people", "Приватные чаты и другие люди";
    grants_hint: "They get the agent’s login and variables, and none of your other files, keys or connectors. Name anything more here, one a line.",
        "Им достаются вход и переменные агента, но не остальные ваши файлы, ключи и коннекторы. Если нужно что-то ещё, перечислите здесь, по одному в строке.";
    granted_variables: "Variables to pass on", "Какие переменные передавать";
    granted_paths: "Paths that they may read", "Пути, доступные им для чтения";
    granted_providers: "Further providers", "Дополнительные провайдеры";
    full_access: "Run other people’s prompts as mine", "Выполнять чужие запросы как мои";
    full_access_hint: "They can then read all your files, keys and chats on this machine.",
        "Тогда им доступны все ваши файлы, ключи и чаты на этой машине.";
    also_goes: "These go with it:", "Вместе с ним будут удалены:";
    queued_prompts_that_go: "{} prompt in its queue|{} prompts in its queue", "{} промпт в очереди|{} промпта в очереди|{} промптов в очереди";
    tasks_that_go: "{} task|{} tasks", "{} задача|{} задачи|{} задач";
    bots_that_go: "{} bot|{} bots", "{} бот|{} бота|{} ботов";
    servers_that_go: "{} MCP server|{} MCP servers", "{} MCP-сервер|{} MCP-сервера|{} MCP-серверов";
    skills_that_go: "{} skill|{} skills", "{} навык|{} навыка|{} навыков";
    type_key_again: "The saved key is never sent to another server. Type the key again.",
        "Сохранённый ключ не отправляется на другой сервер. Введите ключ заново.";
    server_needs_no_key: "This server needs no key", "Этому серверу ключ не нужен";
    disable_question: "Disable {}? They are signed out and their turns stop. Their tokens and machines are cut off until you enable the account.",
        "Отключить учётную запись {}? Её сеансы завершатся, а запросы остановятся. Токены и машины не будут работать, пока вы не включите её снова.";
    sandbox_would_stop: "A second account would stop agents of this machine:", "Со второй учётной записью агенты на этой машине перестанут работать:";
    invite_anyway: "Invite anyway", "Всё равно пригласить";
    link_works_once: "This link signs you in once.", "По этой ссылке можно войти один раз.";

    // Queues, tasks, bots, skills and paging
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

    // Commits, worktrees and alerts
    nothing_to_commit: "nothing to commit", "коммитить нечего";
    earlier_edits: "Includes edits from before this chat, which the commit takes too.",
        "Включает правки, сделанные до этого чата: они тоже войдут в коммит.";
    discard_ignored: "These files, which git ignores, are removed too: {}", "Удалятся и эти файлы, которые git игнорирует: {}";
    send_test_alert: "Send a test alert", "Отправить пробное уведомление";
    test_alert: "Test alert", "Пробное уведомление";
    test_alert_text: "Notifications reach this device.", "Уведомления доходят до этого устройства.";
    test_alert_sent: "The push service took it. If nothing shows, check the device’s notification settings.",
        "Служба доставки его приняла. Если оно не появилось, проверьте настройки уведомлений на устройстве.";
    test_alert_failed: "It was not delivered: {}", "Оно не доставлено: {}";
}
