# The stand-in for openai.com is on loopback, which a policy has to open.
entry='  - {host: openai.com, addresses: [127.0.0.1/32]}'
printf 'version: 1\nallow:\n%s\n' "$entry" >stand-in.yml
export FETCHGATE_POLICY=stand-in.yml
sed -i "/^  - api.anthropic.com/a\\$entry" configs/fetchgate.yml
