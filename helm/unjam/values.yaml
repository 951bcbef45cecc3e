image:
  # Build the Dockerfile, push it to your registry, and name it here.
  repository: unjam
  # Empty means the chart's appVersion. A digest (sha256:...) takes the place of the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Flags of `unjam serve`: maxStreams is --max-streams. Times are in seconds.
server:
  # Keep resources.requests.cpu equal to this, so that CPU use says how busy the workers are.
  workers: 1
  # null means 16 a worker.
  maxFrames: null
  # These three and workers bound memory. The chart refuses a bound above resources.limits.memory.
  maxMessageMib: 16
  bufferMib: 256
  maxStreams: 12
  transferTimeout: 30
  idleTimeout: 120
  # Clients reconnect this often, and so find the pods that the autoscaler has added.
  maxConnectionAge: 60
  # The pod's grace period follows from these two.
  drainDelay: 5
  drainTimeout: 25
  logLevel: info

# There is no CPU limit: workers already caps the load, and throttling would delay health checks.
resources:
  requests:
    cpu: 1
    memory: 1Gi
  limits:
    memory: 4Gi

tls:
  # A Secret with tls.crt and tls.key. Empty means that the chart makes one.
  existingSecret: ""
  # Its key for the certificate that clients should trust. Empty means a public authority signed it.
  caKey: ca.crt
  # The name that the notes and `helm test` expect in it. Empty means the Service's name.
  serverName: ""
  # More DNS names and addresses for the certificate that the chart makes.
  extraNames: []
  extraIPs: []

auth:
  token:
    enabled: true
    # A Secret whose key `token` has one token a line. Empty means that the chart makes one.
    existingSecret: ""
  # A Secret with ca.crt. If set, clients need a certificate that it signed.
  clientCaSecret: ""
  # A Secret with tls.crt and tls.key: such a certificate, for `helm test` and the notes.
  clientCertSecret: ""

# No TLS and no authentication, as behind a service mesh that provides both.
insecure: false

service:
  type: ClusterIP
  annotations: {}
clusterDomain: cluster.local
# Whether the pods' first address is IPv6.
ipv6: false

# Used only without autoscaling.
replicaCount: 2
autoscaling:
  enabled: true
  minReplicas: 2
  maxReplicas: 10
  targetCpuPercent: 70
  # Entries of a HorizontalPodAutoscaler's `metrics`, to use in place of CPU.
  metrics: []
  # Any field of its `behavior`.
  behavior: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach gRPC: the pods of this namespace. An empty list is nobody.
  clients:
    - podSelector: {}
  # Peers that may reach metrics and probes.
  monitoring:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # NetworkPolicy egress rules. The server opens no connections, but a sidecar may.
  egress: []

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
alerts:
  enabled: false
  labels: {}
  # Of all work offered, the share refused for want of room.
  refusedShare: 0.05
  # The 95th percentile of the time from a frame's arrival to its result.
  latencySeconds: 2.5
  # Of the frames decoded, the shares with no lock and with a jammer.
  unlockedShare: 0.1
  jammedShare: 0.5

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

fullnameOverride: ""
podAnnotations: {}
podLabels: {}
extraEnv: []
# On OpenShift, which assigns the ids, set the three of them to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty means that pods prefer different nodes.
topologySpreadConstraints: []
