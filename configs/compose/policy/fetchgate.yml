version: 1

allow:
  - api.anthropic.com # model calls that make the provider fetch nothing
  # On a terminal, Claude Code starts only if it can fetch this.
  - {host: platform.claude.com, methods: [GET], paths: [/v1/oauth/hello]}
  - openai.com # only reading

secrets:
  ANTHROPIC_API_KEY: {hosts: api.anthropic.com, file: /etc/fetchgate-private/anthropic-api-key}

# Whoever can use the proxy can spend the key, so clients must log in.
roles:
  agent: {token_env: AGENT_TOKEN}

# The proxy neither starts nor reloads while one of these fails.
tests:
  - {url: "https://openai.com/news/", want: allow}
  - {url: "https://openai.com/news/", method: POST, want: method_not_allowed}
  - {url: "https://example.com/", want: not_allowlisted}
