{{/* Short enough that "-headless" still fits in a DNS label. */}}
{{- define "unjam.fullname" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-unjam") (contains "unjam" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- define "unjam.headless" -}}
{{ include "unjam.fullname" . }}-headless
{{- end }}

{{/* One address for each ready pod, which is what a client needs to take them in turn. */}}
{{- define "unjam.address" -}}
{{ include "unjam.headless" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}:50051
{{- end }}

{{- define "unjam.serverName" -}}
{{ .Values.tls.serverName | default (printf "%s.%s.svc" (include "unjam.fullname" .) .Release.Namespace) }}
{{- end }}

{{- define "unjam.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print (include "unjam.fullname" .) "-tls") }}
{{- end }}

{{/* Empty when clients need no token. */}}
{{- define "unjam.tokenSecret" -}}
{{- if and .Values.auth.token.enabled (not .Values.insecure) -}}
{{ .Values.auth.token.existingSecret | default (print (include "unjam.fullname" .) "-token") }}
{{- end }}
{{- end }}

{{- define "unjam.image" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
{{ $image.repository }}@{{ $image.digest }}
{{- else -}}
{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{- define "unjam.releaseLabels" -}}
app.kubernetes.io/name: unjam
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The component keeps the test pod out of the Services. */}}
{{- define "unjam.serverLabels" -}}
{{ include "unjam.releaseLabels" . }}
app.kubernetes.io/component: server
{{- end }}

{{- define "unjam.labels" -}}
{{ include "unjam.releaseLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* What the server's pods and the test pod share. */}}
{{- define "unjam.podSettings" -}}
automountServiceAccountToken: false
{{- /* They would add UNJAM_* variables, which the server reads as flags. */}}
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "unjam.containerSettings" -}}
image: {{ include "unjam.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- /* No subPath, or the kubelet would not update a rotated Secret. */}}
volumeMounts:
  - name: tmp
    mountPath: /tmp
  {{- if not .Values.insecure }}
  - name: credentials
    mountPath: /etc/unjam
    readOnly: true
  {{- end }}
{{- end }}

{{/* The volumes for those mounts. It takes a JSON list of the files in /etc/unjam. */}}
{{- define "unjam.volumes" -}}
- name: tmp
  emptyDir:
    sizeLimit: 64Mi
{{- with fromJsonArray . }}
- name: credentials
  projected:
    defaultMode: 288 {{- /* 0440 */}}
    sources:
      {{- range . }}
      - secret:
          name: {{ quote .secret }}
          items:
            - key: {{ quote .key }}
              path: {{ .file }}
      {{- end }}
{{- end }}
{{- end }}
