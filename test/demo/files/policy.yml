version: 1
secrets: {API_KEY: api.example}
start: ["https://news.example/"]
allow:
  - {host: news.example, links: 1}
  - {host: api.example, methods: [POST], paths: [/drafts]}
