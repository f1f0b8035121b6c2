{{- /*
Before an upgrade changes the configuration of replicas that serve, `portolan check` reads the new one. If that is
broken, Helm fails with the reason and changes nothing, even without --wait. Under `helm template` there is no such Job.
*/}}
{{- $current := lookup "apps/v1" "Deployment" .Release.Namespace (include "portolan.name" .) }}
{{- $files := include "portolan.files" . | fromJson }}
{{- $isChanged := false }}
{{- range $key, $file := $files }}
{{- $isChanged = or $isChanged (ne (dig "spec" "template" "metadata" "annotations" $key "" $current) $file.text) }}
{{- end }}
{{- if and $isChanged (dig "status" "readyReplicas" 0 $current) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "portolan.shortName" . }}-check
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      # Not the servers' labels, which Services and `portolan top` select. An admission rule may ask for podLabels.
      labels:
        {{- set (omit (.Values.podLabels | default dict) "k8s-app") "app.kubernetes.io/name" "portolan-hook" | toYaml | nindent 8 }}
      annotations:
        {{- include "portolan.fileAnnotations" $files | nindent 8 }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "portolan.name" . }}
      automountServiceAccountToken: false
      restartPolicy: Never
      # Nothing sets this, so a Service that selects podLabels sends it no query.
      readinessGates: [{conditionType: portolan.internal/serving}]
      dnsPolicy: Default
      enableServiceLinks: false
      {{- include "portolan.podSecurity" . | nindent 6 }}
      {{- $placement := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with include "portolan.fields" (set $placement "affinity" (pick (.Values.affinity | default dict) "nodeAffinity")) }}
      {{- trim . | nindent 6 }}
      {{- end }}
      containers:
        # The servers' name, since podAnnotations such as AppArmor's must name a container that exists.
        - name: portolan
          {{- include "portolan.container" . | nindent 10 }}
          args: [check, /etc/coredns/Corefile]
          {{- with include "portolan.env" . }}
          env:
            {{- trim . | nindent 12 }}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- include "portolan.fileVolume" $files | nindent 8 }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
