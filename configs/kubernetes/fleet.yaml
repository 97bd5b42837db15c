# A replicated fetchgate, and a namespace in which every other pod can reach
# only that. Needs a network plugin that enforces NetworkPolicy. Replace the two images.
# docs/serve.md says how to make the Secrets and the ConfigMap fetchgate-ca.
apiVersion: v1
kind: Namespace
metadata:
  name: agents
  labels:
    pod-security.kubernetes.io/enforce: restricted # no hostNetwork, which escapes NetworkPolicy
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-the-proxy, namespace: agents}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  # There is no rule for port 53, so the agents' DNS is closed.
  egress:
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: fetchgate}}
      ports: [{protocol: TCP, port: 3128}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: fetchgate, namespace: agents}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: fetchgate}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {}
      ports: [{protocol: TCP, port: 3128}]
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
      ports: [{protocol: TCP, port: 9090}]
  egress:
    # Add any other port that the policy names.
    - ports:
        - {protocol: TCP, port: 443}
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: fetchgate-policy, namespace: agents}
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
    # Whoever can use the proxy can spend the key, so clients must log in.
    roles:
      agent: {token_env: AGENT_TOKEN}
    # The proxy neither starts nor reloads while one of these fails.
    tests:
      - {url: "https://openai.com/news/", want: allow}
      - {url: "https://openai.com/news/", method: POST, want: method_not_allowed}
      - {url: "https://example.com/", want: not_allowlisted}
---
apiVersion: v1
kind: Service
metadata: {name: fetchgate, namespace: agents}
spec:
  selector: {app.kubernetes.io/name: fetchgate}
  ports:
    - {name: proxy, port: 3128, targetPort: proxy}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fetchgate, namespace: agents}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fetchgate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fetchgate}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35 # preStop, then --drain-timeout
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: fetchgate}}
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fetchgate
          image: registry.example/fetchgate:dev # built from the Dockerfile
          env:
            - {name: FETCHGATE_POLICY, value: /etc/fetchgate/fetchgate.yml}
            - {name: FETCHGATE_LISTEN, value: ":3128"}
            - {name: FETCHGATE_ADMIN_LISTEN, value: ":9090"}
            - {name: FETCHGATE_CA_DIR, value: /etc/fetchgate-private}
            - name: AGENT_TOKEN
              valueFrom: {secretKeyRef: {name: agent-token, key: token}}
          ports:
            - {name: proxy, containerPort: 3128}
            - {name: admin, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service stops sending new clients
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          volumeMounts:
            # No subPath, which would never see an update.
            - {name: policy, mountPath: /etc/fetchgate, readOnly: true}
            # The API key and the CA's key. Mount this in no other container.
            - {name: private, mountPath: /etc/fetchgate-private, readOnly: true}
          securityContext:
            runAsUser: 65532
            runAsGroup: 65532
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: policy, configMap: {name: fetchgate-policy}}
        - {name: private, secret: {secretName: fetchgate-private}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: fetchgate, namespace: agents}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: fetchgate}
---
apiVersion: batch/v1
kind: Job
metadata: {name: agent, namespace: agents}
spec:
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: true # sets FETCHGATE_SERVICE_HOST, so no DNS is needed
      dnsPolicy: None # a lookup fails at once
      dnsConfig:
        nameservers: [127.0.0.1]
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: registry.example/your-agent:dev
          env:
            - name: AGENT_TOKEN
              valueFrom: {secretKeyRef: {name: agent-token, key: token}}
            # In an IPv6 cluster, put brackets round the host.
            - {name: HTTPS_PROXY, value: "http://agent:$(AGENT_TOKEN)@$(FETCHGATE_SERVICE_HOST):3128"}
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
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - {name: ca, configMap: {name: fetchgate-ca}}
