version: "2"

run:
  # This is go.mod's language version. By default, its toolchain would be taken for that.
  go: "1.26"

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gochecknoinits
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    # Each rule lists the packages of this module that its files may import.
    depguard:
      rules:
        standalone:
          list-mode: lax
          files: ["**/internal/relay/*.go", "**/internal/httpconn/*.go", "**/internal/hello/*.go", "**/internal/protocol/*.go", "**/internal/budget/*.go", "**/internal/tlsconn/*.go", "**/internal/weburl/*.go", "!$test"]
          deny: &ours
            - pkg: github.com/fetchgate/fetchgate
              desc: imports point one way, as CONTRIBUTING.md shows
        policy:
          list-mode: lax
          files: ["**/policy/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/internal/input
            - github.com/fetchgate/fetchgate/internal/yamlnode
            - github.com/fetchgate/fetchgate/internal/weburl
            - github.com/fetchgate/fetchgate/internal/protocol
            - github.com/fetchgate/fetchgate/internal/safetext
          deny: *ours
        on-policy:
          list-mode: lax
          files: ["**/resolver/*.go", "**/internal/audit/*.go", "**/internal/login/*.go", "**/internal/ca/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/policy
            - github.com/fetchgate/fetchgate/internal/file
            - github.com/fetchgate/fetchgate/internal/input
            - github.com/fetchgate/fetchgate/internal/safepath
            - github.com/fetchgate/fetchgate/internal/safetext
          deny: *ours
        notice:
          list-mode: lax
          files: ["**/internal/notice/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/policy
            - github.com/fetchgate/fetchgate/internal/audit
            - github.com/fetchgate/fetchgate/internal/httpconn
            - github.com/fetchgate/fetchgate/internal/protocol
            - github.com/fetchgate/fetchgate/internal/safetext
          deny: *ours
        resources:
          list-mode: lax
          files: ["**/internal/quota/*.go", "**/internal/upstream/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/policy
            - github.com/fetchgate/fetchgate/internal/budget
            - github.com/fetchgate/fetchgate/internal/notice
            - github.com/fetchgate/fetchgate/internal/relay
            - github.com/fetchgate/fetchgate/internal/tlsconn
          deny: *ours
        flow:
          list-mode: lax
          files: ["**/internal/flow/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/policy
            - github.com/fetchgate/fetchgate/internal/audit
            - github.com/fetchgate/fetchgate/internal/hello
            - github.com/fetchgate/fetchgate/internal/httpconn
            - github.com/fetchgate/fetchgate/internal/login
            - github.com/fetchgate/fetchgate/internal/notice
            - github.com/fetchgate/fetchgate/internal/quota
            - github.com/fetchgate/fetchgate/internal/relay
            - github.com/fetchgate/fetchgate/internal/safetext
          deny: *ours
        on-flow:
          list-mode: lax
          files: ["**/internal/forward/*.go", "**/internal/inspect/*.go", "**/internal/metrics/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/policy
            - github.com/fetchgate/fetchgate/internal/audit
            - github.com/fetchgate/fetchgate/internal/budget
            - github.com/fetchgate/fetchgate/internal/ca
            - github.com/fetchgate/fetchgate/internal/flow
            - github.com/fetchgate/fetchgate/internal/httpconn
            - github.com/fetchgate/fetchgate/internal/notice
            - github.com/fetchgate/fetchgate/internal/quota
            - github.com/fetchgate/fetchgate/internal/relay
            - github.com/fetchgate/fetchgate/internal/safetext
            - github.com/fetchgate/fetchgate/internal/upstream
          deny: *ours
        filters:
          list-mode: lax
          files: ["**/internal/filter/**/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/policy
            - github.com/fetchgate/fetchgate/internal/audit
            - github.com/fetchgate/fetchgate/internal/flow
            - github.com/fetchgate/fetchgate/internal/forward
            - github.com/fetchgate/fetchgate/internal/input
            - github.com/fetchgate/fetchgate/internal/budget
            - github.com/fetchgate/fetchgate/internal/extract
            - github.com/fetchgate/fetchgate/internal/file
            - github.com/fetchgate/fetchgate/internal/weburl
            - github.com/fetchgate/fetchgate/internal/notice
            - github.com/fetchgate/fetchgate/internal/protocol
            - github.com/fetchgate/fetchgate/internal/safepath
            - github.com/fetchgate/fetchgate/internal/safetext
          deny: *ours
        below-proxy:
          list-mode: lax
          files: ["**/internal/**/*.go", "!$test"]
          deny:
            - pkg: github.com/fetchgate/fetchgate/proxy
              desc: nothing below proxy may hold a Server
    # A connection or lookup made anywhere else would skip the policy.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(net|tls)\.Dial.*$
          msg: only internal/upstream/dial.go connects, and only to vetted addresses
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
        path: (_test\.go$|^test/|^resolver/|^internal/upstream/dial\.go$)

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
