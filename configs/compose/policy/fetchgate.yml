version: 1

allow:
  - api.anthropic.com
  # On a terminal, Claude Code starts only if it can fetch this.
  - {host: platform.claude.com, methods: [GET], paths: [/v1/oauth/hello]}
  # The agent trusts only the proxy's CA, so every host must be inspected.
  - {host: openai.com, inspect: true}

secrets:
  ANTHROPIC_API_KEY: {hosts: api.anthropic.com, file: /etc/fetchgate-private/anthropic-api-key}

# Whoever can use the proxy can spend the key, so clients must log in.
roles:
  agent: {token_env: AGENT_TOKEN}

tests:
  - {url: "https://openai.com/news/", want: allow}
  - {url: "https://example.com/", want: not_allowlisted}
