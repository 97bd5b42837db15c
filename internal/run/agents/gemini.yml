# Gemini CLI
command: [gemini]
install: npm install -g @google/gemini-cli

providers:
  - allow:
      - {host: generativelanguage.googleapis.com, api: gemini}
    secrets:
      GEMINI_API_KEY: {hosts: [generativelanguage.googleapis.com], query: key}
      GOOGLE_API_KEY: {hosts: [generativelanguage.googleapis.com], query: key}
missing_key: >-
  export GEMINI_API_KEY with an API key from https://aistudio.google.com/apikey; a Google login,
  and so a subscription, cannot be used yet

variables:
  GEMINI_API_KEY: '{{key GEMINI_API_KEY GOOGLE_API_KEY}}'
  GEMINI_CLI_HOME: "{{home}}"
  GEMINI_CLI_TRUST_WORKSPACE: "true"

files:
  .gemini/GEMINI.md: "{{grant_advice}}"
  # With directWebFetch, web_fetch reads a page itself, and does not ask the provider to.
  # With retryFetchErrors, it would try a refused host for minutes.
  # A .env that one run leaves in the working folder could name a program for the next.
  .gemini/settings.json: |
    {
      "security": {"auth": {"selectedType": "gemini-api-key"}},
      "privacy": {"usageStatisticsEnabled": false},
      "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "retryFetchErrors": false},
      "ide": {"hasSeenNudge": true},
      "experimental": {"directWebFetch": true},
      "advanced": {"ignoreLocalEnv": true}
    }
  # fetchgate is the boundary, so tools need no approval. No setting can turn on --yolo. A rule
  # without argsPattern would still ask about commands such as rm -f. google_web_search runs at the provider.
  .gemini/policies/fetchgate.toml: |
    [[rule]]
    toolName = "*"
    argsPattern = "."
    decision = "allow"
    priority = 1
    modes = ["default", "autoEdit"]
    allowRedirection = true
    allowCommandSubstitution = true

    [[rule]]
    toolName = "ask_user"
    decision = "ask_user"
    priority = 2

    [[rule]]
    toolName = "google_web_search"
    decision = "deny"
    priority = 2
  # This names the project's folder under tmp. Only its chats are kept, since it also holds skills and memories.
  .gemini/projects.json: |
    {"projects": { {{quoted_dir}}: "project" } }

history:
  - .gemini/tmp/project/chats/
