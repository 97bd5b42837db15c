version: 2
project_name: fetchgate

builds:
  - &build
    id: fetchgate
    main: ./cmd/fetchgate
    binary: fetchgate
    env: [CGO_ENABLED=0, GOTOOLCHAIN=go1.27.3]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/fetchgate/fetchgate/internal/cli.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: build-backlog
    main: ./cmd/build-backlog
    binary: build-backlog

archives:
  - formats: [tar.gz]
    files: [LICENSE, README.md, CHANGELOG.md, CONTRIBUTING.md, configs, docs]

nfpms:
  - formats: [deb, rpm]
    description: An egress proxy for AI agents
    maintainer: Fetchgate maintainers <maintainers@users.noreply.fetchgate.example>
    homepage: https://github.com/fetchgate/fetchgate
    license: Apache-2.0
    section: net
    overrides:
      deb:
        dependencies: [ca-certificates, passwd]
      rpm:
        dependencies: [ca-certificates, /usr/sbin/useradd]
    scripts:
      postinstall: configs/packaging/postinstall.sh
      preremove: configs/packaging/preremove.sh
    # Each mode is stated, so that none depends on the checkout's.
    contents:
      - dst: /etc/fetchgate
        type: dir
        file_info: {mode: 0755}
      - src: configs/packaging/policy.yml
        dst: /etc/fetchgate/policy.yml
        type: config|noreplace
        file_info: {mode: 0644}
      - src: configs/packaging/environment
        dst: /etc/fetchgate/environment
        type: config|noreplace
        file_info: {mode: 0600}
      - src: configs/packaging/logrotate
        dst: /etc/logrotate.d/fetchgate
        type: config|noreplace
        file_info: {mode: 0644}
      - src: configs/packaging/fetchgate.service
        dst: /usr/lib/systemd/system/fetchgate.service
        file_info: {mode: 0644}
      # AppArmor loads nothing from this folder. The profile says why it is off.
      - src: configs/packaging/apparmor
        dst: /usr/share/apparmor/extra-profiles/fetchgate
        file_info: {mode: 0644}
      - src: LICENSE
        dst: /usr/share/doc/fetchgate/copyright
        file_info: {mode: 0644}
      - src: docs/*.md
        dst: /usr/share/doc/fetchgate/docs/
        file_info: {mode: 0644}

checksum:
  name_template: checksums.txt

release:
  draft: true
