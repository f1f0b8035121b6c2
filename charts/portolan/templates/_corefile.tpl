{{/* The pods' configuration: a Corefile, and the values that the server merges into it. No merging is done here. */}}

{{/* The Corefile of a release that has none of its own. */}}
{{- define "portolan.corefile" -}}
.:53 {
    errors
    health {
        lameduck {{ int .Values.lameduckSeconds }}s
    }
    ready
    prometheus :9153
    kubernetes {{ .Values.clusterDomain }} in-addr.arpa ip6.arpa {
        pods {{ .Values.pods | default "verified" }}
        ttl 5
        fallthrough in-addr.arpa ip6.arpa
    }
    forward . /etc/resolv.conf
    cache 30
    loop
    reload
    loadbalance
}
{{- end }}

{{/* For node.mode=cache. The central replicas have already capped each TTL, and none may be raised. */}}
{{- define "portolan.cacheCorefile" -}}
.:53 {
    errors
    health {
        lameduck {{ int .Values.lameduckSeconds }}s
    }
    ready
    prometheus :9153
    cache {
        success 9984 3600 0
        denial 9984 3600 0
    }
    loadbalance
}
{{- end }}

{{/* The values that differ from their defaults, as JSON. */}}
{{- define "portolan.values" }}
{{- $values := dict }}
{{- range list "pods" "autopath" "multicluster" "stubDomains" "rewrites" "hosts" "noOutsideAAAA" "queryLog" "cacheSeconds" "extraDirectives" "extraBlocks" }}
{{- if get $.Values . }}{{ $_ := set $values . (get $.Values .) }}{{ end }}
{{- end }}
{{- range $name, $default := dict "clusterDomain" "cluster.local" "upstreams" (list "/etc/resolv.conf") "logFormat" "text" "keepFresh" true }}
{{- if not (deepEqual (get $.Values $name) $default) }}{{ $_ := set $values $name (get $.Values $name) }}{{ end }}
{{- end }}
{{- if not (kindIs "invalid" .Values.ttl) }}{{ $_ := set $values "ttl" .Values.ttl }}{{ end }}
{{- if .Values.corefile }}{{ $_ := set $values "lameduckSeconds" .Values.lameduckSeconds }}{{ end }}
{{- if .Values.isolate.enabled }}{{ $_ := set $values "isolate" (omit .Values.isolate "enabled") }}{{ end }}
{{- with .Values.policy }}
{{- if .enabled }}{{ $_ := set $values "policy" (omit . "enabled") }}{{ else if .lists }}{{ fail "policy.lists needs policy.enabled" }}{{ end }}
{{- end }}
{{- if .Values.gateway.zones }}{{ $_ := set $values "gateway" .Values.gateway }}{{ end }}
{{- with .Values.rateLimit }}
{{- if .qps }}{{ $_ := set $values "rateLimit" . }}{{ else if or .burst .except }}{{ fail "rateLimit needs qps" }}{{ end }}
{{- end }}
{{- toJson $values }}
{{- end }}

{{/* The files of /etc/coredns as JSON, with the name and text of each under the annotation that holds it. */}}
{{- define "portolan.files" }}
{{- $values := include "portolan.values" . | fromJson }}
{{- $files := dict }}
{{- $paths := dict }}
{{- /* These are numbered, since an annotation's key has only 63 characters. */}}
{{- range $number, $zone := keys (.Values.zoneFiles | default dict) | sortAlpha }}
{{- $name := print "db." $zone | lower | trimSuffix "." }}
{{- $_ := set $files (print "portolan/zone-" $number) (dict "name" $name "text" (get $.Values.zoneFiles $zone)) }}
{{- $_ := set $paths $zone (print "/etc/coredns/" $name) }}
{{- $_ := set $values "zoneFiles" $paths }}
{{- end }}
{{- $corefile := .Values.corefile | default (include "portolan.corefile" .) }}
{{- include "portolan.withCorefile" (dict "files" $files "corefile" $corefile "values" $values) }}
{{- end }}

{{/* A node's cache limits and logs its own clients, and leaves the rest to the central replicas. */}}
{{- define "portolan.cacheFiles" }}
{{- $values := pick (include "portolan.values" . | fromJson) "queryLog" "logFormat" "rateLimit" }}
{{- include "portolan.withCorefile" (dict "files" dict "corefile" (include "portolan.cacheCorefile" .) "values" $values) }}
{{- end }}

{{/* Adds .corefile and .values to .files. The Corefile's lines keep their numbers, for the sake of errors. */}}
{{- define "portolan.withCorefile" }}
{{- $corefile := .corefile | replace "\r\n" "\n" | trimPrefix "\ufeff" | trimSuffix "\n" }}
{{- if .values }}
{{- $corefile = print $corefile "\nvalues /etc/coredns/values.yaml" }}
{{- $_ := set .files "portolan/values" (dict "name" "values.yaml" "text" (print (toYaml .values) "\n")) }}
{{- end }}
{{- $_ := set .files "portolan/corefile" (dict "name" "Corefile" "text" (print $corefile "\n")) }}
{{- $size := 0 }}
{{- range .files }}{{ $size = add $size (len .text) }}{{ end }}
{{- if gt $size 200000 }}
{{- fail "the Corefile, the values and zoneFiles are over 200 kB, and must fit a pod's annotations: mount their bulk with extraVolumes, and import it or name it in extraDirectives" }}
{{- end }}
{{- toJson .files }}
{{- end }}

{{/* These two take the files. */}}
{{- define "portolan.fileAnnotations" }}
{{- $annotations := dict }}
{{- range $key, $file := . }}{{ $_ := set $annotations $key $file.text }}{{ end }}
{{- toYaml $annotations }}
{{- end }}

{{- define "portolan.fileVolume" -}}
- name: config
  downwardAPI:
    items:
      {{- range $key, $file := . }}
      - path: {{ $file.name }}
        fieldRef: {fieldPath: "metadata.annotations['{{ $key }}']"}
      {{- end }}
{{- end }}
