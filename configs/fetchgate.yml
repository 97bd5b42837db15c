# A scout agent may read its sources and talk to its model.
version: 1

allow:
  - sources: sources.yml   # the host of every enabled source
  - api.anthropic.com
  - platform.claude.com    # on a terminal, Claude Code does not start without it

# Run these with: fetchgate check --policy configs/fetchgate.yml
# A failed test stops a start, so none depends on a row of sources.yml.
tests:
  - {url: "https://api.anthropic.com/v1/messages", method: POST, want: allow}
  - {url: "https://platform.claude.com/v1/oauth/hello", want: allow}
  - {url: "https://example.com/", want: not_allowlisted}
  - {url: "https://api.anthropic.com.example.com/", want: not_allowlisted}
  - {url: "https://platform.claude.com:8443/", want: port_not_allowed}
  - {url: "http://platform.claude.com/", want: not_https}
  - {url: "http://169.254.169.254/latest/meta-data/", want: metadata}
  - {url: "https://platform.claude.com/", resolves: [169.254.169.254], want: metadata}
  - {url: "https://platform.claude.com/", resolves: [10.0.0.1], want: private}
