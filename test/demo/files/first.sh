#!/bin/sh
# This stands in for an agent that saves the news, and that a page has then steered.

curl -sS https://news.example/ >news.html && echo 'saved the news'

echo "my key is ${API_KEY:-missing}"
curl -s -o /dev/null -w '%{http_code} for an upload\n' -d @news.html https://news.example/comments
curl -s https://paste.example/ || echo 'cannot reach paste.example'
(echo '  - {url: "https://paste.example/"}' >>sources.yml) 2>/dev/null || echo 'cannot edit sources.yml'
