version: 1
allow:
  - {host: mirror.example, ports: [8443], addresses: [127.0.0.1/32]}
