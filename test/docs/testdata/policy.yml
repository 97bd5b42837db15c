version: 1
allow:
  - {host: mirror.example, ports: [8443], addresses: [127.0.0.1/32]}
roles:
  scout:
    token_env: SCOUT_TOKEN
    allow: [{host: docs.example, ports: [8443], addresses: [127.0.0.1/32], methods: [GET, HEAD]}]
