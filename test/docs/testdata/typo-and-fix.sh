# Makes a typo in the running server's policy, and corrects it once it is reported.
publish() { printf 'version: 1\nallow: [example.com]\n%s: [example.org]\n' "$1" >new.yml && mv new.yml policy.yml; }
publish denny
until grep -q denny server.log; do sleep 0.1; done
publish deny
