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
