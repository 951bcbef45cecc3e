{{- /*
Each Secret is a hook, rendered only when it has to be made. So it is no part of a revision: an
upgrade leaves it alone, and a rollback cannot bring back a token that was revoked.
*/}}
{{- define "unjam.secretHeader" -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .name }}
  namespace: {{ quote .root.Release.Namespace }}
  labels: {{- include "unjam.labels" .root | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
{{- end }}

{{- $name := include "unjam.fullname" . }}
{{- $namespace := .Release.Namespace }}
{{- $days := 3650 }}

{{- $token := include "unjam.tokenSecret" . }}
{{- if and $token (not .Values.auth.token.existingSecret) (not (lookup "v1" "Secret" $namespace $token)) }}
---
{{ include "unjam.secretHeader" (dict "root" . "name" $token) }}
data:
  token: {{ randAlphaNum 48 | b64enc }}
{{- end }}

{{- if not (or .Values.insecure .Values.tls.existingSecret) }}
{{- /* The authority is kept, so that a new certificate needs no change in any client. */}}
{{- $authority := dict }}
{{- with lookup "v1" "Secret" $namespace (print $name "-ca") }}
{{- $authority = buildCustomCert (get .data "tls.crt") (get .data "tls.key") }}
{{- else }}
{{- $authority = genCA (print $name "-ca") $days }}
---
{{ include "unjam.secretHeader" (dict "root" $ "name" (print $name "-ca")) }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $authority.Cert }}
  tls.key: {{ b64enc $authority.Key }}
{{- end }}

{{- $names := append .Values.tls.extraNames (include "unjam.serverName" .) }}
{{- range list $name (include "unjam.headless" .) }}
{{- $service := printf "%s.%s.svc" . $namespace }}
{{- $names = concat $names (list . (print . "." $namespace) $service (print $service "." $.Values.clusterDomain)) }}
{{- end }}
{{- $names = uniq $names }}
{{- $issuedFor := list $authority.Cert $names .Values.tls.extraIPs | toJson | sha256sum }}
{{- $tls := include "unjam.tlsSecret" . }}
{{- if ne $issuedFor (lookup "v1" "Secret" $namespace $tls | dig "metadata" "annotations" "unjam/issued-for" "") }}
{{- $certificate := genSignedCert $name .Values.tls.extraIPs $names $days $authority }}
---
{{ include "unjam.secretHeader" (dict "root" . "name" $tls) }}
    unjam/issued-for: {{ quote $issuedFor }}
type: kubernetes.io/tls
data:
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
{{- end }}
{{- end }}
