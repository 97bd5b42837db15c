# OpenAI's Codex CLI
command: [codex]
install: npm install -g @openai/codex

providers:
  - allow:
      - {host: api.openai.com, api: openai}
    secrets:
      CODEX_API_KEY: api.openai.com
      OPENAI_API_KEY: api.openai.com
    # On a terminal, Codex asks for this one file at every start, and no setting stops that.
    unless_listed:
      - {host: raw.githubusercontent.com, methods: [GET], paths: [/openai/codex/main/announcement_tip.toml]}
missing_key: >-
  export OPENAI_API_KEY or CODEX_API_KEY with an API key; a ChatGPT subscription cannot be used yet

variables:
  CODEX_HOME: "{{home}}/.codex"
  CODEX_API_KEY: '{{key CODEX_API_KEY OPENAI_API_KEY}}'

files:
  .codex/AGENTS.md: "{{grant_advice}}"
  .codex/config.toml: |
    # fetchgate is the boundary, and Codex's own sandbox would cut its commands off from the proxy.
    approval_policy = "never"
    sandbox_mode = "danger-full-access"
    # A login shell would reset PATH, with no profile in this home to restore it.
    allow_login_shell = false
    # The web tool runs at the provider.
    web_search = "disabled"
    check_for_update_on_startup = false
    analytics.enabled = false
    feedback.enabled = false
    tui.show_tooltips = false
    # A session's file could name a folder with other settings.
    tui.resume_cwd = "current"

    # Unlike the built-in provider, this asks for no login and tries no WebSocket.
    model_provider = "fetchgate"
    [model_providers.fetchgate]
    name = "OpenAI"
    base_url = "https://api.openai.com/v1"
    env_key = "CODEX_API_KEY"

    [features]
    api_key_model_discovery = false
    daemon_auto_start = false
    # A session's file could otherwise name a plugin, whose programs would run when it is resumed.
    plugins = false

    # Each of these models would start with an offer of a newer one.
    [notice.model_migrations]
    "gpt-5.5" = "gpt-6-sol"
    "gpt-5.6-sol" = "gpt-6-sol"
    "gpt-5.6-terra" = "gpt-6-sol"
    "gpt-5.6-luna" = "gpt-6-luna"

    [projects.{{quoted_dir}}]
    trust_level = "trusted"

# Codex rebuilds its databases from these.
history:
  - .codex/sessions/
  - .codex/history.jsonl
