version: 1
allow:
  - host: example.com
    port: [8443]
