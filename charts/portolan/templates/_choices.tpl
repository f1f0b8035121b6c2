{{/* These are empty in values.yaml, so that the checks below can tell whether they were asked for. */}}
{{- define "portolan.pods" }}{{ .Values.pods | default "verified" }}{{ end }}
{{- define "portolan.ttl" }}{{ if kindIs "invalid" .Values.ttl }}5{{ else }}{{ int .Values.ttl }}{{ end }}{{ end }}
{{- define "portolan.cacheSeconds" }}{{ .Values.cacheSeconds | default 30 | int }}{{ end }}

{{/* Fails on a value that only shapes the chart's own Corefile, when there is another. */}}
{{- define "portolan.refuseOverridden" }}
{{- $isSet := dict
  "replaceCorefile" .Values.replaceCorefile
  "clusterDomain" (ne .Values.clusterDomain "cluster.local")
  "pods" .Values.pods
  "isolate" (.Values.isolate).enabled
  "autopath" .Values.autopath
  "gateway.ingressClasses" (.Values.gateway).ingressClasses
  "gateway.gatewayClasses" (.Values.gateway).gatewayClasses
  "gateway.inCluster" (.Values.gateway).inCluster
  "gateway.fallthrough" (eq (toString (.Values.gateway).fallthrough) "false")
  "gateway.owners" (.Values.gateway).owners
  "ttl" (not (kindIs "invalid" .Values.ttl))
  "upstreams" (ne (join " " .Values.upstreams) "/etc/resolv.conf")
  "stubDomains" .Values.stubDomains
  "cacheSeconds" .Values.cacheSeconds
  "keepFresh" (eq (toString .Values.keepFresh) "false")
  "rewrites" .Values.rewrites
  "hosts" .Values.hosts
  "zoneFiles" .Values.zoneFiles
  "noOutsideAAAA" .Values.noOutsideAAAA
  "rateLimit" (compact (values (.Values.rateLimit | default dict)))
  "queryLog" .Values.queryLog
}}
{{- $overridden := list }}
{{- range $name, $value := $isSet }}
{{- if $value }}{{ $overridden = append $overridden $name }}{{ end }}
{{- end }}
{{- if and .Values.corefile $overridden }}
{{- fail (printf "corefile takes the place of these values, so they would do nothing: %s. Write them into the Corefile, and leave them out here. If --reuse-values brought them from an older chart, use --reset-then-reuse-values" (join ", " $overridden)) }}
{{- end }}
{{- end }}

{{/* For pods that take clients from another server. Fails until the operator has said which Corefile they get. */}}
{{- define "portolan.requireChoice" }}
{{- if .Values.corefile }}
{{- $needed := regexFind `(?m)^[ \t]*(import[ \t]+[^\s#]*[/*][^\s#]*|(file|directory)[ \t]+[^\s#]+|(hosts|root)[ \t]+/etc/coredns[^\s#]*)` .Values.corefile }}
{{- if and $needed (not .Values.extraVolumeMounts) }}
{{- fail (printf "corefile has `%s`, but these pods mount no such files, so their names would be lost. Mount them with extraVolumes and extraVolumeMounts, or delete the line" (trim $needed)) }}
{{- end }}
{{- else if not .Values.replaceCorefile }}
{{- fail "a takeover would drop the stub domains, rewrites and other settings in the cluster's Corefile. To keep them, save it with `kubectl -n kube-system get configmap coredns -o jsonpath='{.data.Corefile}' >Corefile` and add `--set-file corefile=Corefile`. To use the chart's values instead, set replaceCorefile=true. See docs/guide/migrating.md" }}
{{- else if not (and .Values.pods .Values.cacheSeconds (not (kindIs "invalid" .Values.ttl))) }}
{{- $current := dig "data" "Corefile" "" (lookup "v1" "ConfigMap" "kube-system" "coredns") }}
{{- $lines := list }}
{{- range regexFindAll `(?m)^[ \t]*(pods|ttl|cache)[ \t]+\w+` $current 10 }}{{ $lines = append $lines (trim .) }}{{ end }}
{{- $hint := ternary (printf "The cluster's Corefile has: %s" (join ", " $lines)) "kubeadm's are pods=insecure,ttl=30,cacheSeconds=30" (not (empty $lines)) }}
{{- fail (printf "with replaceCorefile, set pods, ttl and cacheSeconds too, so that none changes unasked. %s" $hint) }}
{{- end }}
{{- end }}
