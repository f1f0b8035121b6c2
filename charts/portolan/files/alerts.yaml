# A Prometheus rule file. The chart puts its own selector in place of the job matcher.
groups:
  - name: portolan
    rules:
      - alert: PortolanDown
        # The central replicas alone, which every node falls back on.
        expr: absent(up{job="portolan",component!="node"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Portolan replica answers Prometheus.
          description: Cluster DNS may be down. Look at the pods' events and logs.
      - alert: PortolanWatchStale
        # In a quiet cluster, a healthy watch is confirmed only every five minutes.
        expr: portolan_watch_age_seconds{job="portolan"} > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Portolan is answering from old cluster state.
          description: >-
            {{ $labels.instance }} has not been current on {{ $labels.resource }} for {{ $value | humanizeDuration }}.
            Its log says why it cannot watch the API server.
      - alert: PortolanFailingQueries
        expr: |
          sum by (job) (rate(coredns_dns_responses_total{job="portolan",rcode="SERVFAIL"}[5m]))
            / sum by (job) (rate(coredns_dns_responses_total{job="portolan"}[5m])) > 0.03
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Many lookups fail.
          description: "{{ $value | humanizePercentage }} of answers are SERVFAIL. `portolan top` shows the names."
      - alert: PortolanNamespaceFailing
        # A search may reach several servers, so its steps are taken out only after the sum.
        # The floor is one failed lookup a minute, of two queries.
        expr: |
          (
            sum by (job, client_namespace) (rate(portolan_namespace_failures_total{job="portolan",client_namespace!=""}[5m]))
              - sum by (job, client_namespace) (rate(portolan_namespace_retractions_total{job="portolan"}[5m])) > 0.03
          ) / (
            sum by (job, client_namespace) (rate(portolan_namespace_queries_total{job="portolan"}[5m]))
              - sum by (job, client_namespace) (rate(portolan_namespace_search_steps_total{job="portolan"}[5m]))
              - sum by (job, client_namespace) (rate(portolan_namespace_retractions_total{job="portolan"}[5m]))
          ) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One namespace's lookups fail.
          description: >-
            {{ $value | humanizePercentage }} of the lookups from {{ $labels.client_namespace }} fail.
            `portolan uses -n {{ $labels.client_namespace }} --failed --cluster` shows which, and since when.
      - alert: PortolanSlow
        expr: |
          histogram_quantile(0.99,
            sum by (job, le) (rate(coredns_dns_request_duration_seconds_bucket{job="portolan"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Lookups are slow.
          description: One answer in a hundred takes over a second. Look at the upstreams' latency.
      - alert: PortolanUpstreamDown
        expr: portolan_upstream_up{job="portolan"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An upstream resolver does not answer.
          description: "{{ $labels.instance }} cannot reach {{ $labels.to }}."
      - alert: PortolanForwardingLoop
        expr: portolan_upstream_looping{job="portolan"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: An upstream sends queries back to Portolan.
          description: "{{ $labels.instance }} has stopped using {{ $labels.to }}. Name a resolver outside the cluster."
      - alert: PortolanDroppingQueries
        expr: rate(portolan_udp_receive_drops_total{job="portolan"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Queries arrive faster than Portolan reads them.
          description: "{{ $labels.instance }} needs more CPU, or more replicas beside it."
      - alert: PortolanFlooded
        expr: rate(portolan_udp_flood_drops_total{job="portolan"}[5m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A client sends more queries than Portolan can answer.
          description: "{{ $labels.client }} is flooding {{ $labels.instance }}, and loses only its own queries. `portolan top` names its pod."
      - alert: PortolanRefusingQueries
        expr: rate(coredns_forward_max_concurrent_rejects_total{job="portolan"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Too many forwarded queries are in flight.
          description: "{{ $labels.instance }} refuses outside names. `portolan top` shows who is asking."
      - alert: PortolanHoldingClientBack
        expr: rate(portolan_held_back_total{job="portolan"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A client asks for more than its share.
          description: "{{ $labels.instance }} turns a client away at its {{ $labels.limit }} limit. `portolan top` names it."
      - alert: PortolanListFailing
        expr: portolan_list_failing{job="portolan"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A policy's list is out of date, or has never loaded.
          description: "{{ $labels.instance }} cannot load the list `{{ $labels.list }}`. Its log says why."
      - alert: PortolanReloadFailed
        expr: increase(coredns_reload_failed_total{job="portolan"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A new Corefile was refused.
          description: "{{ $labels.instance }} still serves the old one, but a new pod would not start. Its log has the line."
      - alert: PortolanPanicked
        expr: increase(coredns_panics_total{job="portolan"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A query hit a bug in Portolan.
          description: "{{ $labels.instance }} lost that query and went on. Please report the message in its log."
      - alert: PortolanQueriesNotLocal
        # Over all nodes, since an idle node gets mostly the queries of one whose pod is being replaced.
        expr: |
          sum by (job) (rate(portolan_node_queries_total{job="portolan",origin="own_node"}[5m]))
            / sum by (job) (rate(portolan_node_queries_total{job="portolan"}[5m])) < 0.75
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Queries do not stay on their node.
          description: >-
            {{ $value | humanizePercentage }} of the node servers' queries come from their own node.
            Check the DNS Service's trafficDistribution, and that the network plugin honours it.
      - alert: PortolanNodesUnused
        expr: |
          sum by (job) (rate(portolan_node_queries_total{job="portolan"}[5m])) == 0
            and sum by (job) (rate(coredns_dns_requests_total{job="portolan"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No query reaches a node's server.
          description: Check that the nodes' pods are ready endpoints of the DNS Service.
      - alert: PortolanNodeRelaying
        # The other reasons are part of a healthy node's work.
        expr: |
          sum by (job, instance, reason) (rate(portolan_relayed_queries_total{job="portolan",reason=~"loading|stale|upstream"}[5m]))
            / ignoring (reason) group_left sum by (job, instance) (rate(portolan_node_queries_total{job="portolan"}[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A node's server depends on the central replicas.
          description: "{{ $labels.instance }} relays {{ $value | humanizePercentage }} of its queries, for the reason `{{ $labels.reason }}`."
      - alert: PortolanNodeCannotRelay
        expr: portolan_relay_up{job="portolan"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A node's server cannot reach the central replicas.
          description: "{{ $labels.instance }} has nothing to fall back on. Its log says why."
      - alert: PortolanNodeNotServing
        # Only the node-cache image has this metric.
        expr: portolan_node_serving{job="portolan"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A node's queries go to the central replicas.
          description: "{{ $labels.instance }} has not taken over the DNS address on its node. Its log says why."
