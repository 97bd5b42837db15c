version: 1
allow:
  - {host: "*.bench.test", addresses: [127.0.0.2/31], inspect: false}
  - {host: inspected.https.bench.test, addresses: [127.0.0.3], methods: [GET], paths: [/news/**]}
