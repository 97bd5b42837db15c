# A scout that only reads its sources, and a content factory that reads widely
# and may open pull requests in one repository. Replace acme/site with yours.
version: 1

allow:
  - api.anthropic.com   # both agents' model; stays end-to-end encrypted

limits: {rate: 600/m, connections: 64, upload: 32MiB}

roles:
  wire-scout:
    token_env: SCOUT_TOKEN
    allow:
      - sources: sources.yml
        methods: [GET, HEAD]

  content-factory:
    token_env: FACTORY_TOKEN
    limits: {rate: 300/m}
    allow:
      # Posts cite hosts beyond the sources. A GET can carry data in its URL, so
      # list them instead if this agent holds a secret that must not leave.
      - host: "*"
        methods: [GET, HEAD]
      - host: api.github.com
        methods: [GET]
        paths: [/repos/acme/site, /repos/acme/site/**]
      # A branch, its files, and the pull request. Protect the main branch, since
      # the request's body, which is not judged, names the branch to write to.
      - host: api.github.com
        methods: [POST]
        paths: [/repos/acme/site/git/refs, /repos/acme/site/pulls]
      - host: api.github.com
        methods: [PUT]
        paths: [/repos/acme/site/contents/pages/**]

# Run these with: fetchgate check --policy configs/pipeline.yml
tests:
  - {role: wire-scout, url: "https://huggingface.co/blog", want: allow}
  - {role: wire-scout, url: "https://huggingface.co/api/repos/create", method: POST, want: method_not_allowed}
  - {role: wire-scout, url: "https://api.anthropic.com/v1/messages", method: POST, want: allow}
  - {role: wire-scout, url: "https://arxiv.org/", want: not_allowlisted}
  - {role: wire-scout, url: "https://api.github.com/repos/acme/site/pulls", method: POST, want: not_allowlisted}
  - {role: content-factory, url: "https://arxiv.org/", want: allow}
  - {role: content-factory, url: "https://arxiv.org/", resolves: [169.254.169.254], want: metadata}
  - {role: content-factory, url: "https://huggingface.co/api/repos/create", method: POST, want: method_not_allowed}
  - {role: content-factory, url: "https://api.github.com/repos/acme/site/pulls", method: POST, want: allow}
  - {role: content-factory, url: "https://api.github.com/repos/acme/site/contents/pages/a.md", method: PUT, want: allow}
  - {role: content-factory, url: "https://api.github.com/repos/acme/site/pulls/1/merge", method: PUT, want: path_not_allowed}
  - {role: content-factory, url: "https://api.github.com/repos/acme/other/pulls", method: POST, want: path_not_allowed}
  - {role: content-factory, url: "https://api.github.com/gists", method: POST, want: path_not_allowed}
  - {role: content-factory, url: "https://api.github.com/repos/acme/site", method: DELETE, want: method_not_allowed}
