version: 1

allow:
  - api.anthropic.com
  - openai.com

tests:
  - {url: "https://openai.com/news/", want: allow}
  - {url: "https://example.com/", want: not_allowlisted}
