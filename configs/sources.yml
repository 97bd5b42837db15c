# The sites that the scout agent reads. fetchgate uses defaults.trust and each
# row's id, url, trust and enabled, and ignores other keys.
# A row opens its host, so keep this file beside the policy, and review it as one.
defaults:
  trust: reputable

sources:
  - id: anthropic-news
    url: https://www.anthropic.com/news
    trust: primary
  - id: openai-news
    url: https://openai.com/news/
    trust: primary
  - id: deepmind-blog
    url: https://deepmind.google/discover/blog/
    trust: primary
  - id: meta-ai-blog
    url: https://ai.meta.com/blog/
    trust: primary
  - id: mistral-news
    url: https://mistral.ai/news/
    trust: primary

  - id: simon-willison
    url: https://simonwillison.net/
    trust: reputable

  - id: huggingface-blog
    url: https://huggingface.co/blog
    trust: community
  - id: hacker-news
    url: https://news.ycombinator.com/
    trust: community
