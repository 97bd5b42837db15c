version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - forbidigo
    - gochecknoinits
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    # A connection or lookup made anywhere else would skip the policy.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(net|tls)\.Dial.*$
          msg: only proxy/dial.go connects, and only to vetted addresses
        - pattern: ^net\.(Lookup.*|Resolve.*|DefaultResolver)$
          msg: only the resolver package looks names up
        - pattern: ^dns\.(Client|Dial.*|Exchange.*)$
          msg: only the resolver package looks names up
        - pattern: ^http\.(DefaultClient|DefaultTransport|Get|Head|Post|PostForm|ProxyFromEnvironment)$
          msg: the default client dials anywhere and obeys proxy variables
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path: (_test\.go$|^test/|^resolver/|^proxy/dial\.go$)

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
