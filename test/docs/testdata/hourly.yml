version: 1
allow:
  - {host: docs.example, ports: [8443], addresses: [127.0.0.1/32], inspect: true}
limits: {rate: 1/h}
