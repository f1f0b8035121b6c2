# promtool test rules charts/portolan/tests/alerts.yaml
rule_files: [../files/alerts.yaml]
tests:
  - name: a healthy server raises nothing, whatever another job does
    interval: 1m
    input_series:
      - {series: 'up{job="portolan",instance="a"}', values: 1x20}
      - {series: 'up{job="portolan",instance="b"}', values: 0x20}
      - {series: 'portolan_watch_age_seconds{job="portolan",resource="services"}', values: 290x20}
      - {series: 'portolan_watch_age_seconds{job="other",resource="services"}', values: 900x20}
      - {series: 'coredns_dns_responses_total{job="portolan",rcode="NOERROR"}', values: 0+500x20}
      - {series: 'coredns_dns_responses_total{job="portolan",rcode="NXDOMAIN"}', values: 0+500x20}
      - {series: 'coredns_dns_responses_total{job="portolan",rcode="SERVFAIL"}', values: 0+10x20}
      - {series: 'coredns_dns_request_duration_seconds_bucket{job="portolan",le="0.512"}', values: 0+100x20}
      - {series: 'coredns_dns_request_duration_seconds_bucket{job="portolan",le="+Inf"}', values: 0+100x20}
      - {series: 'portolan_upstream_up{job="portolan"}', values: 1x20}
      - {series: 'portolan_node_serving{job="portolan"}', values: 1x20}
      - {series: 'portolan_list_failing{job="portolan",list="bad"}', values: 0x20}
      - {series: 'portolan_upstream_looping{job="portolan"}', values: 0x20}
      - {series: 'portolan_udp_receive_drops_total{job="portolan"}', values: 7x20}
      - {series: 'coredns_forward_max_concurrent_rejects_total{job="portolan"}', values: 7x20}
      - {series: 'coredns_reload_failed_total{job="portolan"}', values: 7x20}
      - {series: 'coredns_panics_total{job="portolan"}', values: 7x20}
      - {series: 'coredns_dns_requests_total{job="portolan"}', values: 0+1000x20}
      - {series: 'portolan_node_queries_total{job="portolan",instance="busy",origin="own_node"}', values: 0+900x20}
      - {series: 'portolan_node_queries_total{job="portolan",instance="idle",origin="own_node"}', values: 0x20}
      - {series: 'portolan_node_queries_total{job="portolan",instance="idle",origin="other_node"}', values: 0+50x20}
      - {series: 'portolan_relayed_queries_total{job="portolan",instance="idle",reason="client"}', values: 0+50x20}
      - {series: 'portolan_relayed_queries_total{job="portolan",instance="busy",reason="cache_miss"}', values: 0+400x20}
      - {series: 'portolan_relayed_queries_total{job="portolan",instance="busy",reason="upstream"}', values: 0+9x20}
      - {series: 'portolan_relay_up{job="portolan"}', values: 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="portolan"}', values: 0x20}
      - {series: 'up{job="portolan",component="node"}', values: 1x20}
      - {series: 'portolan_node_queries_total{job="portolan",instance="a",origin="own_node"}', values: 0+500x20}
      - {series: 'portolan_node_queries_total{job="portolan",instance="a",origin="other_node"}', values: 0+500x20}
      - {series: 'portolan_relayed_queries_total{job="portolan",instance="a",reason="stale"}', values: 0+300x20}
      - {series: 'portolan_relay_up{job="portolan"}', values: 0x20}
      - {series: 'portolan_watch_age_seconds{job="portolan",resource="services"}', values: 0+60x20}
      - {series: 'coredns_dns_responses_total{job="portolan",rcode="NOERROR"}', values: 0+950x20}
      - {series: 'coredns_dns_responses_total{job="portolan",rcode="SERVFAIL"}', values: 0+50x20}
      - {series: 'coredns_dns_request_duration_seconds_bucket{job="portolan",le="1.024"}', values: 0+90x20}
      - {series: 'coredns_dns_request_duration_seconds_bucket{job="portolan",le="2.048"}', values: 0+100x20}
      - {series: 'coredns_dns_request_duration_seconds_bucket{job="portolan",le="+Inf"}', values: 0+100x20}
      - {series: 'portolan_upstream_up{job="portolan"}', values: 0x20}
      - {series: 'portolan_node_serving{job="portolan"}', values: 0x20}
      - {series: 'portolan_list_failing{job="portolan",list="bad"}', values: 1x20}
      - {series: 'portolan_upstream_looping{job="portolan"}', values: 1x20}
      - {series: 'portolan_udp_receive_drops_total{job="portolan"}', values: 0+600x20}
      - {series: 'portolan_udp_flood_drops_total{job="portolan",client="10.244.1.9"}', values: 0+600x20}
      - {series: 'coredns_forward_max_concurrent_rejects_total{job="portolan"}', values: 0+1x20}
      - {series: 'portolan_held_back_total{job="portolan",limit="ratelimit"}', values: 0+1x20}
      - {series: 'coredns_reload_failed_total{job="portolan"}', values: 0x15 1x5}
      - {series: 'coredns_panics_total{job="portolan"}', values: 0x15 1x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PortolanDown"}', value: 1}
          - {labels: '{alertname="PortolanWatchStale"}', value: 1}
          - {labels: '{alertname="PortolanFailingQueries"}', value: 1}
          - {labels: '{alertname="PortolanSlow"}', value: 1}
          - {labels: '{alertname="PortolanUpstreamDown"}', value: 1}
          - {labels: '{alertname="PortolanForwardingLoop"}', value: 1}
          - {labels: '{alertname="PortolanDroppingQueries"}', value: 1}
          - {labels: '{alertname="PortolanFlooded"}', value: 1}
          - {labels: '{alertname="PortolanRefusingQueries"}', value: 1}
          - {labels: '{alertname="PortolanHoldingClientBack"}', value: 1}
          - {labels: '{alertname="PortolanReloadFailed"}', value: 1}
          - {labels: '{alertname="PortolanPanicked"}', value: 1}
          - {labels: '{alertname="PortolanQueriesNotLocal"}', value: 1}
          - {labels: '{alertname="PortolanNodeRelaying"}', value: 1}
          - {labels: '{alertname="PortolanNodeCannotRelay"}', value: 1}
          - {labels: '{alertname="PortolanNodeNotServing"}', value: 1}
          - {labels: '{alertname="PortolanListFailing"}', value: 1}

  - name: nodes that get no query are named once the cluster has some
    interval: 1m
    input_series:
      - {series: 'up{job="portolan"}', values: 1x40}
      - {series: 'coredns_dns_requests_total{job="portolan"}', values: 0x20 100+100x20}
      - {series: 'portolan_node_queries_total{job="portolan",origin="own_node"}', values: 0x40}
      - {series: 'portolan_node_queries_total{job="portolan",origin="other_node"}', values: 0x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="PortolanNodesUnused"}', value: 1}]

  - name: a flooder is named once its flood has lasted
    interval: 1m
    input_series:
      - {series: 'portolan_udp_flood_drops_total{job="portolan",instance="a",client="10.244.1.9"}', values: 0+9000x10}
      - {series: 'portolan_udp_flood_drops_total{job="portolan",instance="a",client="10.244.1.8"}', values: 10 9000 stale}
    alert_rule_test:
      - alertname: PortolanFlooded
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: portolan, instance: a, client: 10.244.1.9}
            exp_annotations:
              summary: A client sends more queries than Portolan can answer.
              description: 10.244.1.9 is flooding a, and loses only its own queries. `portolan top` names its pod.

  - name: a stale watch is named after seven minutes, not during a short restart of the API server
    interval: 1m
    input_series:
      - {series: 'portolan_watch_age_seconds{job="portolan",instance="a",resource="pods"}', values: 0+60x10}
    alert_rule_test:
      - {alertname: PortolanWatchStale, eval_time: 7m, exp_alerts: []}
      - alertname: PortolanWatchStale
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: portolan, instance: a, resource: pods}
            exp_annotations:
              summary: Portolan is answering from old cluster state.
              description: a has not been current on pods for 8m 0s. Its log says why it cannot watch the API server.

  - name: a small namespace whose lookups fail is named, and one whose searches span two servers is not
    interval: 1m
    input_series:
      - {series: 'portolan_namespace_queries_total{job="portolan",instance="a",client_namespace="shop"}', values: 0+100x20}
      - {series: 'portolan_namespace_search_steps_total{job="portolan",instance="a",client_namespace="shop"}', values: 0+60x20}
      - {series: 'portolan_namespace_failures_total{job="portolan",instance="a",client_namespace="shop"}', values: 0+10x20}
      - {series: 'portolan_namespace_retractions_total{job="portolan",instance="a",client_namespace="shop"}', values: 0+0x20}
      - {series: 'portolan_namespace_queries_total{job="portolan",instance="a",client_namespace="big"}', values: 0+90000x20}
      - {series: 'portolan_namespace_search_steps_total{job="portolan",instance="a",client_namespace="big"}', values: 0+0x20}
      - {series: 'portolan_namespace_failures_total{job="portolan",instance="a",client_namespace="big"}', values: 0+9000x20}
      - {series: 'portolan_namespace_retractions_total{job="portolan",instance="b",client_namespace="big"}', values: 0+9000x20}
    alert_rule_test:
      - alertname: PortolanNamespaceFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: portolan, client_namespace: shop}
            exp_annotations:
              summary: One namespace's lookups fail.
              description: 25% of the lookups from shop fail. `portolan uses -n shop --failed --cluster` shows which, and since when.
