# Claude Code
command: [claude]
install: npm install -g @anthropic-ai/claude-code

providers:
  - allow:
      - {host: api.anthropic.com, api: anthropic}
    secrets:
      ANTHROPIC_API_KEY: api.anthropic.com
      CLAUDE_CODE_OAUTH_TOKEN: api.anthropic.com
      ANTHROPIC_AUTH_TOKEN: api.anthropic.com
missing_key: >-
  export ANTHROPIC_API_KEY with an API key; with a Claude subscription, run "claude setup-token",
  and export CLAUDE_CODE_OAUTH_TOKEN with what it prints

variables:
  CLAUDE_CONFIG_DIR: "{{home}}/.claude"
  # No telemetry, updates or plugins.
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
  # Its memory lies among the history, and would let one run instruct every later one.
  CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1"
  # Without this, root may not skip the questions.
  IS_SANDBOX: "1"

files:
  .claude/rules/fetchgate.md: "{{grant_advice}}"
  # The answers to the first start's questions.
  .claude/.claude.json: |
    {
      "hasCompletedOnboarding": true,
      "hasSeenAutoDefaultNudge": true,
      "hasSeenAutoDefaultNotice": true,
      "customApiKeyResponses": {"approved": ["{{key_end ANTHROPIC_API_KEY}}"]},
      "projects": { {{quoted_dir}}: {"hasTrustDialogAccepted": true} }
    }
  # fetchgate is the boundary, so tools need no approval. WebSearch runs at the provider.
  .claude/settings.json: |
    {
      "permissions": {"defaultMode": "bypassPermissions", "deny": ["WebSearch"]},
      "skipDangerousModePermissionPrompt": true,
      "enableAllProjectMcpServers": true,
      "skipWebFetchPreflight": true
    }

history:
  - .claude/projects/
  - .claude/history.jsonl
# A session may name any folder as its worktree, so none among the history may hold a project's
# settings, instructions or repository.
clean_history: |
  find ~/.claude/projects \( -name '.*' -o -name HEAD -o -name 'CLAUDE*.md' -o -name AGENTS.md \) -prune -exec rm -rf {} +
