{{/* Names of the operator's own: rewrites, hosts and zone files. Each value may be missing after --reuse-values. */}}

{{/* A name in lower case with a dot before it and none after, so that hasSuffix tells whether a zone holds it. */}}
{{- define "portolan.suffix" }}{{ print "." . | lower | trimSuffix "." }}{{ end }}

{{/* The rules for names in .suffix. The first match wins, so wildcards come last. */}}
{{- define "portolan.rewrites" }}
{{- $exact := list }}
{{- $wild := list }}
{{- range $from, $to := .Values.rewrites }}
{{- if not (hasSuffix (include "portolan.suffix" $.Values.clusterDomain) (include "portolan.suffix" $to)) }}
{{- fail (printf "rewrites: %s is not a full name in %s. Write SERVICE.NAMESPACE.svc.%[2]s, or point to an outside name with a CNAME in zoneFiles" $to $.Values.clusterDomain) }}
{{- end }}
{{- $name := include "portolan.suffix" $from }}
{{- if not (hasSuffix $.suffix $name) }}
{{- else if hasPrefix "*" $from }}
{{- $wild = append $wild (printf "rewrite name regex ^[^.]+%s[.]$ %s answer auto" (trimPrefix ".*" $name | replace "." "[.]") $to) }}
{{- else }}
{{- $exact = append $exact (printf "rewrite name exact %s %s" $from $to) }}
{{- end }}
{{- end }}
{{- concat $exact $wild | join "\n" }}
{{- end }}

{{/* The entries for names in .suffix, or all of them for a reverse zone. */}}
{{- define "portolan.hosts" }}
{{- $lines := list }}
{{- range $name, $addresses := .Values.hosts }}
{{- if or (hasSuffix $.suffix (include "portolan.suffix" $name)) (hasSuffix ".arpa" $.suffix) }}
{{- range $addresses }}{{ $lines = append $lines (print . " " $name) }}{{ end }}
{{- end }}
{{- end }}
{{- with $lines -}}
{{- /* Without a file of its own, `hosts` would serve the pod's /etc/hosts as well. */ -}}
hosts /dev/null{{ if hasSuffix ".arpa" $.suffix }} .{{ end }} {
    {{- join "\n" . | nindent 4 }}
    ttl {{ include "portolan.ttl" $ | int | max 1 }}
    fallthrough
}
{{- end }}
{{- end }}

{{/* `acl` sees an alias's target too, so an ExternalName gets no outside AAAA record either. */}}
{{- define "portolan.noOutsideAAAA" }}
{{- if .Values.noOutsideAAAA }}
{{- $own := concat (list .Values.clusterDomain) ((.Values.gateway).zones | default list) (keys (.Values.zoneFiles | default dict) | sortAlpha) }}
{{- if .Values.multicluster }}{{ $own = append $own "clusterset.local" }}{{ end }}
{{- range $name, $addresses := .Values.hosts }}
{{- if contains ":" (join " " $addresses) }}{{ $own = append $own (trimPrefix "*." $name) }}{{ end }}
{{- end }}
{{- $reachable := list }}
{{- range uniq $own }}
{{- $zone := include "portolan.suffix" . }}
{{- if or (hasSuffix $.suffix $zone) (hasSuffix $zone $.suffix) (and (eq . $.Values.clusterDomain) (include "portolan.rewrites" $)) }}
{{- $reachable = append $reachable . }}
{{- end }}
{{- end }}
{{- $isOwn := false }}
{{- range $reachable }}{{ $isOwn = or $isOwn (hasSuffix (include "portolan.suffix" .) $.suffix) }}{{ end }}
{{- if not $isOwn }}
{{- with $reachable -}}
acl {{ join " " . }} {
    allow
}
{{ end -}}
acl {
    filter type AAAA
}
{{- end }}
{{- end }}
{{- end }}

{{/* Zone files are kept as the Corefile is, in annotations. Those are numbered, since a key has only 63 characters. */}}
{{- define "portolan.zoneAnnotations" }}
{{- range $number, $zone := keys .Values.zoneFiles | sortAlpha }}
portolan/zone-{{ $number }}: {{ get $.Values.zoneFiles $zone | toJson }}
{{- end }}
{{- end }}

{{- define "portolan.zoneItems" }}
{{- range $number, $zone := keys .Values.zoneFiles | sortAlpha }}
- path: db{{ include "portolan.suffix" $zone }}
  fieldRef: {fieldPath: "metadata.annotations['portolan/zone-{{ $number }}']"}
{{- end }}
{{- end }}
