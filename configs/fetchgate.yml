# A scout agent may read its sources and talk to its model.
version: 1

allow:
  - sources: sources.yml   # the host of every enabled source
  - api.anthropic.com
  - platform.claude.com    # on a terminal, Claude Code does not start without it

# Run these with: fetchgate check --policy configs/fetchgate.yml
tests:
  - {url: "https://www.anthropic.com/news", want: allow}
  - {url: "https://openai.com/news/", want: allow}
  - {url: "https://deepmind.google/discover/blog/", want: allow}
  - {url: "https://ai.meta.com/blog/", want: allow}
  - {url: "https://mistral.ai/news/", want: allow}
  - {url: "https://simonwillison.net/", want: allow}
  - {url: "https://huggingface.co/blog", want: allow}
  - {url: "https://news.ycombinator.com/", want: allow}
  - {url: "https://api.anthropic.com/v1/messages", want: allow}
  - {url: "https://example.com/", want: not_allowlisted}
  - {url: "https://openai.com.example.com/", want: not_allowlisted}
  - {url: "https://openai.com:8443/", want: port_not_allowed}
  - {url: "http://openai.com/news/", want: not_https}
  - {url: "http://169.254.169.254/latest/meta-data/", want: metadata}
  - {url: "https://openai.com/", resolves: [169.254.169.254], want: metadata}
  - {url: "https://openai.com/", resolves: [10.0.0.1], want: private}
