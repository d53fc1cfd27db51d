//! Strings about agents and their sandbox, in English and then in Russian.

strings! {
    @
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
}
