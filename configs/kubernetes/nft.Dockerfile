# The image with which sidecar.yaml loads its egress rule.
FROM docker.io/library/debian:12-slim
RUN apt-get update && apt-get install -y --no-install-recommends nftables && rm -rf /var/lib/apt/lists/*
