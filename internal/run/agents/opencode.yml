# opencode
command: [opencode]
install: npm install -g opencode-ai

providers:
  - allow:
      - {host: api.anthropic.com, api: anthropic}
    secrets:
      ANTHROPIC_API_KEY: api.anthropic.com
  - allow:
      - {host: api.openai.com, api: openai}
    secrets:
      OPENAI_API_KEY: api.openai.com
  - allow:
      - {host: generativelanguage.googleapis.com, api: gemini}
    secrets:
      GEMINI_API_KEY: generativelanguage.googleapis.com
      GOOGLE_GENERATIVE_AI_API_KEY: generativelanguage.googleapis.com
      GOOGLE_API_KEY: generativelanguage.googleapis.com
missing_key: >-
  export ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY with an API key; a subscription's login cannot be used yet

variables:
  # It finds Google's models by any of the three, but sends only this one.
  GOOGLE_GENERATIVE_AI_API_KEY: '{{key GOOGLE_GENERATIVE_AI_API_KEY GEMINI_API_KEY GOOGLE_API_KEY}}'
  # Its folders must be those in the private home.
  XDG_CACHE_HOME: ""
  XDG_CONFIG_HOME: ""
  XDG_DATA_HOME: ""
  XDG_STATE_HOME: ""
  OPENCODE_DB: "{{home}}/.local/share/opencode/history/opencode.db"
  # No updates, model lists or language servers.
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"

files:
  .config/opencode/AGENTS.md: "{{grant_advice}}"
  # fetchgate is the boundary, so tools need no approval. Snapshots are git folders, which can name
  # commands and so cannot be kept, and undoing to a lost one would delete files.
  .config/opencode/opencode.json: |
    {
      "$schema": "https://opencode.ai/config.json",
      "permission": {"*": "allow", "websearch": "deny"{{unless_installed rg , "grep": "deny", "glob": "deny"}} },
      "share": "disabled",
      "snapshot": false
    }
  # Without ripgrep on PATH, it searches with the shell. This keeps it from downloading one.
  .cache/opencode/bin/rg: ""
  # With these, it takes its library for plugins to be installed.
  .config/opencode/node_modules/: ""
  .config/opencode/package-lock.json: &lock '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}'
  .opencode/node_modules/: ""
  .opencode/package-lock.json: *lock
# It stops in a read-only folder of settings that lacks this.
project_files:
  .opencode/.gitignore: .gitignore

history:
  - .local/share/opencode/history/
# Its database also has accounts, which lead to more settings, and a session may name any folder as its project.
clean_history: |
  export WORK="$(pwd -P)"
  cd ~/.local/share/opencode/history
  # Two runs that made the database at once would find it locked.
  exec 9<.
  flock -w 60 9 2>/dev/null || :
  find . -mindepth 1 ! \( -type f -path './opencode.db*' \) -delete
  test -e opencode.db || { opencode db "SELECT 1" >/dev/null 2>&1 || :; exit; }
  BUN_BE_BUN=1 opencode --eval '
    const db = new (require("bun:sqlite").Database)("opencode.db")
    db.run("PRAGMA busy_timeout = 20000")
    for (const {sql} of db.query("SELECT sql FROM sqlite_master WHERE sql NOT NULL").all()) {
      if (!/^CREATE (TABLE|INDEX|UNIQUE INDEX) /.test(sql)) process.exit(1)
    }
    for (const table of ["account", "control_account", "credential", "permission", "workspace"]) {
      if (db.query(`PRAGMA table_info(${table})`).get()) db.run(`DELETE FROM ${table}`)
    }
    if (db.query("PRAGMA table_info(project)").get()) db.run("UPDATE project SET commands = NULL")
    if (db.query("PRAGMA table_info(session)").get()) db.run("UPDATE session SET directory = ?", [process.env.WORK])'
