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
          files: ["**/proxy/internal/{relay,httpconn,hello,budget}/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/proxy/internal/relay
          deny: &ours
            - pkg: github.com/fetchgate/fetchgate
              desc: imports point one way, as CONTRIBUTING.md shows
        plumbing:
          list-mode: lax
          files: ["**/internal/{file,protocol,text}/**.go", "**/policy/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/internal/file
            - github.com/fetchgate/fetchgate/internal/text
            - github.com/fetchgate/fetchgate/internal/protocol
          deny: *ours
        on-policy:
          list-mode: lax
          files: ["**/resolver/*.go", "**/internal/{audit,ca,credential}/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/policy
            - github.com/fetchgate/fetchgate/internal/file
            - github.com/fetchgate/fetchgate/internal/text
            - github.com/fetchgate/fetchgate/internal/protocol
          deny: *ours
        under-flow:
          list-mode: lax
          files: ["**/proxy/internal/{login,quota,origin}/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/policy
            - github.com/fetchgate/fetchgate/internal/credential
            - github.com/fetchgate/fetchgate/internal/file
            - github.com/fetchgate/fetchgate/internal/text
            - github.com/fetchgate/fetchgate/internal/protocol
            - github.com/fetchgate/fetchgate/proxy/internal/budget
            - github.com/fetchgate/fetchgate/proxy/internal/httpconn
            - github.com/fetchgate/fetchgate/proxy/internal/quota
            - github.com/fetchgate/fetchgate/proxy/internal/relay
          deny: *ours
        flow:
          list-mode: lax
          files: ["**/proxy/internal/flow/*.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/policy
            - github.com/fetchgate/fetchgate/internal/audit$
            - github.com/fetchgate/fetchgate/internal/file
            - github.com/fetchgate/fetchgate/internal/text
            - github.com/fetchgate/fetchgate/internal/protocol
            - github.com/fetchgate/fetchgate/proxy/internal/hello
            - github.com/fetchgate/fetchgate/proxy/internal/httpconn
            - github.com/fetchgate/fetchgate/proxy/internal/login
            - github.com/fetchgate/fetchgate/proxy/internal/quota
            - github.com/fetchgate/fetchgate/proxy/internal/relay
          deny: *ours
        filters:
          list-mode: lax
          files: ["**/proxy/internal/filter/**.go", "!$test"]
          allow:
            - github.com/fetchgate/fetchgate/policy
            - github.com/fetchgate/fetchgate/internal/audit$
            - github.com/fetchgate/fetchgate/internal/credential
            - github.com/fetchgate/fetchgate/internal/file
            - github.com/fetchgate/fetchgate/internal/text
            - github.com/fetchgate/fetchgate/internal/protocol
            - github.com/fetchgate/fetchgate/proxy/internal/budget
            - github.com/fetchgate/fetchgate/proxy/internal/filter/links/extract
            - github.com/fetchgate/fetchgate/proxy/internal/flow
            - github.com/fetchgate/fetchgate/proxy/internal/forward
          deny: *ours
        flags-stay-in-cmd:
          list-mode: lax
          files: ["**/internal/{run,serve,check,audit,backlog}/**.go", "!$test"]
          deny:
            - pkg: github.com/spf13
              desc: flags belong in cmd, or in internal/cli
        under-proxy:
          list-mode: lax
          files: ["**/proxy/internal/**.go", "!$test"]
          deny:
            - pkg: github.com/fetchgate/fetchgate/proxy$
              desc: no part of the proxy may hold its Server
    # A connection or lookup made anywhere else would skip the policy.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(net|tls)\.Dial.*$
          msg: only proxy/internal/origin/dial.go connects, and only to vetted addresses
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
        path: (_test\.go$|^test/|^resolver/|^proxy/internal/origin/dial\.go$)

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
