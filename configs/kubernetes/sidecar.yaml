# An agent with fetchgate as a native sidecar. Needs Kubernetes 1.29 or later.
# Replace the three images. A NetworkPolicy cannot tell a pod's containers
# apart, so a rule in the pod's own firewall does, by uid.
# docs/serve.md says how to make the Secret and the ConfigMap fetchgate-ca.
apiVersion: v1
kind: ConfigMap
metadata:
  name: agent-policy
data:
  fetchgate.yml: |
    version: 1
    allow:
      - api.anthropic.com # model calls that make the provider fetch nothing
      # On a terminal, Claude Code starts only if it can fetch this.
      - {host: platform.claude.com, methods: [GET], paths: [/v1/oauth/hello]}
      - openai.com # only reading
    secrets:
      ANTHROPIC_API_KEY: {hosts: api.anthropic.com, file: /etc/fetchgate-private/anthropic-api-key}
    # The proxy neither starts nor reloads while one of these fails.
    tests:
      - {url: "https://openai.com/news/", want: allow}
      - {url: "https://openai.com/news/", method: POST, want: method_not_allowed}
      - {url: "https://example.com/", want: not_allowlisted}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: agent-egress-rule
data:
  egress.nft: |
    # An init container may run twice, so start afresh.
    add table inet fetchgate
    delete table inet fetchgate

    table inet fetchgate {
      chain output {
        type filter hook output priority filter; policy drop;

        # The proxy may go anywhere. Other users may go to the proxy, and not even to DNS.
        meta skuid 65532 ct mark set 3128 accept
        ip daddr 127.0.0.1 tcp dport 3128 ct mark set 3128 accept
        meta skuid != 65532 goto refuse

        # What is left has no owner. These are needed: the rest of a connection
        # admitted above, answers to probes and scrapes, the refusals
        # themselves, and IPv6's search for its neighbours.
        meta l4proto tcp ct mark 3128 accept
        tcp sport 9090 ct direction reply accept
        oif lo ct state related accept
        icmpv6 type { nd-router-solicit, nd-neighbor-solicit, nd-neighbor-advert } accept
        goto refuse
      }

      chain refuse {
        meta l4proto tcp reject with tcp reset
        reject
      }
    }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: agent
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # If this fails, the agent never starts.
        - name: egress-rule
          image: registry.example/nft:dev # built from nft.Dockerfile
          command: [nft, -f, /etc/egress/egress.nft]
          volumeMounts:
            - {name: egress-rule, mountPath: /etc/egress, readOnly: true}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_ADMIN]}
        - name: fetchgate
          image: registry.example/fetchgate:dev # built from the Dockerfile
          restartPolicy: Always # starts before the agent, and stops after it
          env:
            - {name: FETCHGATE_POLICY, value: /etc/fetchgate/fetchgate.yml}
            - {name: FETCHGATE_LISTEN, value: "127.0.0.1:3128"}
            # Only this pod's containers share its loopback, so the key needs no login.
            - {name: FETCHGATE_TRUST_LOOPBACK, value: "true"}
            - {name: FETCHGATE_ADMIN_LISTEN, value: ":9090"}
            - {name: FETCHGATE_CA_DIR, value: /etc/fetchgate-private}
          ports:
            - {name: admin, containerPort: 9090}
          startupProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          volumeMounts:
            # No subPath, which would never see an update.
            - {name: policy, mountPath: /etc/fetchgate, readOnly: true}
            # The API key and the CA's key. Mount this in no other container.
            - {name: private, mountPath: /etc/fetchgate-private, readOnly: true}
          securityContext:
            runAsUser: 65532 # the uid in the rule
            runAsGroup: 65532
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: agent
          image: registry.example/your-agent:dev
          env:
            - {name: HTTPS_PROXY, value: "http://127.0.0.1:3128"}
            - {name: https_proxy, value: $(HTTPS_PROXY)}
            - {name: HTTP_PROXY, value: $(HTTPS_PROXY)}
            - {name: http_proxy, value: $(HTTPS_PROXY)}
            - {name: NODE_USE_ENV_PROXY, value: "1"}
            - {name: ANTHROPIC_API_KEY, value: fetchgate-placeholder-ANTHROPIC_API_KEY}
            - {name: SSL_CERT_FILE, value: /etc/fetchgate-ca/ca.pem}
            - {name: CURL_CA_BUNDLE, value: $(SSL_CERT_FILE)}
            - {name: NODE_EXTRA_CA_CERTS, value: $(SSL_CERT_FILE)}
          volumeMounts:
            - {name: ca, mountPath: /etc/fetchgate-ca, readOnly: true}
          # The rule holds only while the agent cannot become uid 65532, change
          # the firewall or send raw packets.
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - {name: policy, configMap: {name: agent-policy}}
        - {name: private, secret: {secretName: fetchgate-private}}
        - {name: ca, configMap: {name: fetchgate-ca}}
        - {name: egress-rule, configMap: {name: agent-egress-rule}}
