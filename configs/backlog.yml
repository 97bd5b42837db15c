# build-backlog appends stories here. In pipeline.yml, the content factory may
# fetch the source_url of each item whose status is not done. So keep this
# file beside the policy, and review it as one.
backlog: []
