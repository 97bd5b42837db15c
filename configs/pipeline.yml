# A scout that reads its sources and what they link to, and a content factory that also reads
# its backlog's stories and may open pull requests in one repository. Replace acme/site with yours.
#
# sources.yml and backlog.yml open URLs, so they are policy too. Keep all three where a person
# reviews every change, such as .github/fetchgate/, and never in a folder of content.
version: 1

allow:
  - api.anthropic.com   # both agents' model, which may fetch nothing

# On a terminal, Claude Code starts only if it can fetch this.
start: ["https://platform.claude.com/v1/oauth/hello"]

# Give these variables to fetchgate. The agents get placeholders. One of the two is enough.
secrets:
  ANTHROPIC_API_KEY: api.anthropic.com
  CLAUDE_CODE_OAUTH_TOKEN: api.anthropic.com

limits: {fetches: 40/h, rate: 600/m, connections: 64, upload: 32MiB}

roles:
  wire-scout:
    token_env: SCOUT_TOKEN
    allow:
      - {sources: sources.yml, links: 1}   # the listing pages, and what they link to there
      - {host: "*", links: 1}              # and the stories they link to elsewhere

  content-factory:
    token_env: FACTORY_TOKEN
    secrets:
      GH_TOKEN: [github.com, api.github.com]
    limits: {rate: 300/m, upload: 128MiB}   # a push is one upload
    start: [{backlog: backlog.yml}]         # the source_url of each item that is not done
    allow:
      - {sources: sources.yml, links: 1}
      - {host: "*", links: 1}
      # A host with entries of its own no longer falls under "*".
      - {host: github.com, links: 1}
      # git may push these branches of the site, but not main, and may delete none.
      - host: github.com
        api: git
        paths: ["/acme/site/**", "/acme/site.git/**"]
        permit: ["refs/heads/autopilot/*"]
      # It may clone the owner's other repositories.
      - host: github.com
        api: git
        paths: ["/acme/**"]
      # gh may open a pull request, but not merge, edit or label one, since labels drive merge
      # bots. A mutation's arguments are not judged, so use a token for this repository only.
      - host: api.github.com
        api: graphql
        permit: [createPullRequest]

# Run these with: fetchgate check --policy configs/pipeline.yml
# A test has no body and no history, so it judges the route, and not permit or links.
tests:
  - {role: wire-scout, url: "https://huggingface.co/blog", want: allow}
  - {role: wire-scout, url: "https://huggingface.co/api/repos/create", method: POST, want: method_not_allowed}
  - {role: wire-scout, url: "https://api.anthropic.com/v1/messages", method: POST, want: allow}
  - {role: wire-scout, url: "https://api.anthropic.com/v1/files", method: POST, want: operation_not_allowed}
  - {role: wire-scout, url: "https://arxiv.org/", want: allow}
  - {role: wire-scout, url: "https://api.github.com/graphql", method: POST, want: method_not_allowed}
  - {role: content-factory, url: "https://arxiv.org/", want: allow}
  - {role: content-factory, url: "https://arxiv.org/", resolves: [169.254.169.254], want: metadata}
  - {role: content-factory, url: "https://huggingface.co/api/repos/create", method: POST, want: method_not_allowed}
  - {role: content-factory, url: "https://github.com/golang/go/releases", want: allow}
  - {role: content-factory, url: "https://github.com/acme/site.git/git-receive-pack", method: POST, want: allow}
  - {role: content-factory, url: "https://github.com/acme/theme.git/git-upload-pack", method: POST, want: allow}
  - {role: content-factory, url: "https://github.com/other/site.git/git-receive-pack", method: POST, want: path_not_allowed}
  - {role: content-factory, url: "https://api.github.com/graphql", method: POST, want: allow}
  - {role: content-factory, url: "https://api.github.com/repos/acme/site/pulls/1/merge", method: PUT, want: operation_not_allowed}
  - {role: content-factory, url: "https://api.github.com/gists", method: POST, want: operation_not_allowed}
