# A packaged release names its own image here. From a checkout, build one with `cargo xtask image`, and either
# push it to your registry and name that, or load it straight onto the nodes.
image:
  repository: localhost/portolan
  tag: dev
  # sha256:...; when set, it is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# false: run beside CoreDNS, and answer only those who ask this release's own Service.
# true: also give the pods the label that the kube-dns Service selects, so that they answer the whole cluster.
# It needs `corefile`, to keep the cluster's own, or else replaceCorefile.
takeOver: false
# Let a takeover drop the cluster's Corefile for one made from these values. It needs pods, ttl and cacheSeconds.
replaceCorefile: false

service:
  # The release's name if empty. In a cluster that has no kube-dns Service yet, name it kube-dns.
  name: ""
  # One address, or one of each IP family. Kubernetes picks them if this is empty.
  clusterIPs: []
  ipFamilyPolicy: PreferDualStack
  annotations: {}

clusterDomain: cluster.local
# Names under pod.<clusterDomain>: verified (if empty), insecure or disabled.
pods: ""
# Hide each namespace's names from the pods of others. See docs/reference/identity.md.
isolate:
  enabled: false
  # Namespaces with the same value of this label see each other.
  by: ""
  # Namespaces that everyone sees, beside default and kube-system.
  except: []
  # Networks whose clients see everything unless they are pods, such as the nodes'.
  trust: []
# Say which outside names each pod may resolve. It installs the definition of ClusterDNSPolicy. See docs/guide/policy.md.
policy:
  enabled: false
  # The lists that rules can name. Each is an https:// address, or a file from extraVolumes.
  lists: {}
  # Search domains that some nodes have, and the DNS pods' own nodes may lack.
  searchDomains: []
# Answer a pod's first query with the name that its search would end at. See docs/reference/directives.md#autopath.
# Firewalls that read DNS replies then see another name than the one that they allow.
autopath: false
# Serve the host names of Ingresses, routes and teams' records. See docs/reference/hostnames.md.
gateway:
  # Only names in these zones are taken, such as [corp.example]. With none, this is off.
  zones: []
  # Any of Ingress, Service, HTTPRoute, GRPCRoute, TLSRoute, DNSEndpoint and Node.
  resources: [Ingress, Service]
  # With none, every class counts.
  ingressClasses: []
  gatewayClasses: []
  # Answer with the cluster IP of the Service behind the load balancer.
  inCluster: false
  # Ask the upstreams about a name that no object has.
  fallthrough: true
  # Such as {zone: team-a.corp.example, namespaces: [team-a]}, or with `namespaceLabels: team=a`.
  owners: []
# Serve clusterset.local from ServiceImports. See docs/reference/records.md#other-clusters.
multicluster: false
# Seconds for which clients may keep a cluster record. 5 if empty.
ttl:
# Where other names go: addresses, or a resolv.conf file. The default is the node's.
upstreams: [/etc/resolv.conf]
# Zones with their own servers, such as {corp.example: [192.0.2.53]}.
stubDomains: {}
# Other names for Services, such as {login.example.com: web.shop.svc.cluster.local}. A first label of * stands for any one.
# docs/guide/recipes.md has an example of this value and of the next six.
rewrites: {}
# Fixed addresses, such as {nas.example.com: [192.0.2.7]}.
hosts: {}
# The text of a zone file for each zone. If the zone is a stub domain too, its servers get the names that the file lacks.
zoneFiles: {}
# Answer AAAA queries for outside names with no records, where pods cannot reach the outside over IPv6.
noOutsideAAAA: false
# Refuse a client's queries past qps a second, after a first burst. Off if qps is 0.
rateLimit:
  qps: 0
  # The same as qps if 0, but at least 20.
  burst: 0
  # Addresses and networks that have no limit.
  except: []
# Log a line for each query.
queryLog: false
# text or json.
logFormat: text
# The longest that a forwarded answer is cached, in seconds. 30 if empty.
cacheSeconds:
# Refresh outside names in use before they expire, so that no pod waits for them. It about triples the queries sent upstream.
keepFresh: true
# A week of which workload uses which name, for `portolan uses`. See docs/reference/record.md.
record:
  # The most that each server keeps. 0 turns it off.
  megabytes: 16
  # Watch pods, to name each client's workload. Without it clients are addresses, unless the Corefile needs pods.
  pods: true
  # Also write it to the log this often, such as 5m.
  logEvery: ""
# How long a pod goes on answering after it is told to stop, while the nodes stop sending to it.
# The readiness probe takes up to 1 s of it, and the rest is for each node's proxy. A corefile's longer `lameduck` stays.
lameduckSeconds: 10
# A Corefile to start from, in place of the chart's. The values above add to it, and those left at their defaults
# change nothing, but for lameduckSeconds. It must serve port 53 and have `ready` and `prometheus :9153`.
# `portolan check --cluster --print` shows the result.
corefile: ""
# Lines for the block of the root zone, such as `dns64`.
extraDirectives: ""
# Whole server blocks. The values above apply to them too.
extraBlocks: ""

replicas: 2
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # Percent of the CPU request.
  targetCPUUtilization: 70
disruptionBudget:
  enabled: true
  maxUnavailable: 1

# No CPU limit: throttling shows up as slow lookups in every pod of the cluster.
resources:
  requests: {cpu: 100m, memory: 70Mi}
  limits: {memory: 170Mi}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
affinity: {}
# Node labels to spread the pods over. A cluster with one node or no zones still schedules them.
spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]
podLabels: {}
podAnnotations: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# A server on each node, which answers that node's pods. It needs takeOver and Kubernetes 1.34. See docs/guide/node.md.
node:
  enabled: false
  # full: the same Corefile as the central replicas, following the API server. cache: a cache of those replicas.
  mode: full
  # The Service in kube-system that has the kubelets' clusterDNS address. The chart sets its trafficDistribution.
  dnsService: kube-dns
  # Add a CiliumLocalRedirectPolicy, for a Cilium that ignores that field.
  ciliumLocalRedirect: false
  maxUnavailable: 10%
  resources:
    requests: {cpu: 25m, memory: 40Mi}
    limits: {memory: 170Mi}
  # For the container that passes queries to the central replicas while the server restarts.
  standbyResources:
    requests: {cpu: 5m, memory: 8Mi}
    limits: {memory: 64Mi}
  priorityClassName: system-node-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  affinity: {}
  extraArgs: [--workers=2]

# These two need the Prometheus Operator. Set `labels` to what your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
  # The PromQL label matchers that find these pods' series. If empty, those that the ServiceMonitor gives them.
  selector: ""
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
