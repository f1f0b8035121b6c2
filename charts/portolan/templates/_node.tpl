{{- define "portolan.nodeName" }}{{ include "portolan.name" . }}-node{{ end }}
{{- define "portolan.centralName" }}{{ include "portolan.name" . }}-central{{ end }}

{{/* The kubelet puts the central replicas' address in this variable. */}}
{{- define "portolan.centralVariable" }}{{ include "portolan.centralName" . | upper | replace "-" "_" }}_SERVICE_HOST{{ end }}

{{/* Another instance than the Deployment's, whose Services and budget must not select these pods. */}}
{{- define "portolan.nodeSelector" -}}
app.kubernetes.io/name: portolan
app.kubernetes.io/instance: {{ print .Release.Name "-node" | quote }}
{{- end }}

{{/* The addresses that pods ask, separated by commas. */}}
{{- define "portolan.nodeAddresses" }}
{{- $addresses := .Values.node.addresses }}
{{- if and (not $addresses) (eq .Values.service.name "kube-dns") }}
{{- $addresses = .Values.service.clusterIPs }}
{{- end }}
{{- if not $addresses }}
{{- $addresses = dig "spec" "clusterIPs" list (lookup "v1" "Service" "kube-system" "kube-dns") }}
{{- end }}
{{- if not $addresses }}
{{- fail "cannot look up the kube-dns Service: set node.addresses to the kubelets' clusterDNS address" }}
{{- end }}
{{- join "," $addresses }}
{{- end }}

{{- define "portolan.nodeCorefile" -}}
{{- $central := include "portolan.corefile" . }}
{{- if ne .Values.node.mode "cache" -}}
{{ $central }}
{{- else -}}
{{- /* The `acl` of noOutsideAAAA treats all clients alike. */}}
{{- $byClient := include "portolan.corefile" (dict "Values" (omit .Values "noOutsideAAAA")) }}
{{- if and (.Values.rateLimit).qps (not .Values.rateLimit.except) }}
{{- fail "with node.mode=cache the central replicas would limit each whole node: put the nodes' networks in rateLimit.except" }}
{{- end }}
{{- with regexFind `(?i)[{\s](isolate|view|acl|metadata)[\s{}]` (regexReplaceAll `#.*` $byClient "") }}
{{- fail (printf "with node.mode=cache the central replicas see nodes, not pods, so `%s` would not hold: use node.mode=full" (trimAll "{} \t\n" .)) }}
{{- end -}}
.:53 {
    errors
    prometheus
    {{- range list "queryLog" "rateLimit" }}
    {{- with include (print "portolan." .) $ }}{{ nindent 4 . }}{{ end }}
    {{- end }}
    forward . {{ printf "{$%s}" (include "portolan.centralVariable" .) }} {
        force_tcp
    }
    {{- /* The central replicas have already capped each TTL, and none may be raised. */}}
    cache {
        success 9984 3600 0
        denial 9984 3600 0
    }
    loadbalance
}
{{- end }}
{{- end }}
