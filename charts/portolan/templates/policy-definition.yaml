{{- if .Values.policy.enabled }}
{{- $definition := .Files.Get "files/clusterdnspolicy.yaml" | fromYaml }}
{{- /* The cluster has one definition. If another release or kubectl made it, it is left to them. */}}
{{- $existing := lookup $definition.apiVersion $definition.kind "" $definition.metadata.name }}
{{- $owner := dig "metadata" "annotations" (dict) $existing }}
{{- if or (not $existing) (and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace)) }}
{{- /* Deleting the definition would delete every policy with it. */}}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $definition.metadata "labels" (include "portolan.labels" . | fromYaml) }}
{{- toYaml $definition }}
{{- end }}
{{- end }}
