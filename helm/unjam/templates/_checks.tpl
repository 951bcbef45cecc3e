{{/* Faults that span several values, which the schema could not explain. */}}
{{- define "unjam.checks" -}}
{{- $tls := .Values.tls }}
{{- $auth := .Values.auth }}
{{- $server := .Values.server }}
{{- if and .Values.insecure (or $tls.existingSecret $auth.token.existingSecret $auth.clientCaSecret) }}
  {{- fail "insecure: would leave the Secrets that you named unused; drop one or the other" }}
{{- end }}
{{- if not (or .Values.insecure $auth.token.enabled $auth.clientCaSecret) }}
  {{- fail "auth: nothing authenticates clients; set auth.token.enabled or auth.clientCaSecret, or else insecure" }}
{{- end }}
{{- if and $auth.token.existingSecret (not $auth.token.enabled) }}
  {{- fail "auth.token.existingSecret: needs auth.token.enabled" }}
{{- end }}
{{- if and $auth.clientCertSecret (not $auth.clientCaSecret) }}
  {{- fail "auth.clientCertSecret: needs auth.clientCaSecret" }}
{{- end }}
{{- if and $tls.existingSecret (or $tls.extraNames $tls.extraIPs) }}
  {{- fail "tls.extraNames and tls.extraIPs: cannot be added to tls.existingSecret" }}
{{- end }}
{{- if and (not $tls.existingSecret) (ne $tls.caKey "ca.crt") }}
  {{- fail "tls.caKey: needs tls.existingSecret" }}
{{- end }}
{{- if lt (int $server.bufferMib) (int $server.maxMessageMib) }}
  {{- fail "server.bufferMib: must be at least server.maxMessageMib" }}
{{- end }}
{{- if gt (int .Values.autoscaling.minReplicas) (int .Values.autoscaling.maxReplicas) }}
  {{- fail "autoscaling.maxReplicas: must be at least autoscaling.minReplicas" }}
{{- end }}
{{- if and .Values.alerts.enabled (not .Values.serviceMonitor.enabled) }}
  {{- fail "alerts.enabled: needs serviceMonitor.enabled, which gives the series that they read" }}
{{- end }}
{{- with dig "limits" "memory" "" .Values.resources }}
  {{- $limit := mulf (regexFind "^[0-9.]+" .) (ternary 1024 1 (hasSuffix "Gi" .)) }}
  {{- $bound := include "unjam.memoryBoundMib" $server }}
  {{- if gt (float64 $bound) $limit }}
    {{- fail (printf "resources.limits.memory: is %s, but clients could make the server use %sMi; raise it, or lower server.maxMessageMib, maxStreams, bufferMib or workers" . $bound) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The bound in docs/operations.md, for the largest frame: a whole message of ci8 samples. */}}
{{- define "unjam.memoryBoundMib" -}}
{{- $idle := 400 }}
{{- $frame := mul 4 .maxMessageMib }}
{{- $held := min .bufferMib (mul $frame (.maxFrames | default (mul 16 .workers))) }}
{{- add $idle (mul 10 $frame .workers) (mul 2 $held) (mul 3 $frame .maxStreams) }}
{{- end }}
