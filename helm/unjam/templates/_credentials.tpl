{{/*
The files that each end of a connection needs, as JSON lists: the flag that takes a file, its name,
and the Secret and key that hold it. Arguments, volumes and the notes are all made from these.
*/}}

{{- define "unjam.serverFiles" -}}
{{- $files := list }}
{{- if not .Values.insecure }}
  {{- $tls := include "unjam.tlsSecret" . }}
  {{- $files = append $files (dict "flag" "tls-cert-file" "file" "tls.crt" "secret" $tls "key" "tls.crt") }}
  {{- $files = append $files (dict "flag" "tls-key-file" "file" "tls.key" "secret" $tls "key" "tls.key") }}
{{- end }}
{{- with .Values.auth.clientCaSecret }}
  {{- $files = append $files (dict "flag" "client-ca-file" "file" "client-ca.crt" "secret" . "key" "ca.crt") }}
{{- end }}
{{- with include "unjam.tokenSecret" . }}
  {{- $files = append $files (dict "flag" "token-file" "file" "token" "secret" . "key" "token") }}
{{- end }}
{{- toJson $files }}
{{- end }}

{{- define "unjam.clientFiles" -}}
{{- $files := list }}
{{- if and .Values.tls.caKey (not .Values.insecure) }}
  {{- $files = append $files (dict "flag" "ca-file" "file" "ca.crt" "secret" (include "unjam.tlsSecret" .) "key" .Values.tls.caKey) }}
{{- end }}
{{- with .Values.auth.clientCertSecret }}
  {{- $files = append $files (dict "flag" "cert-file" "file" "client.crt" "secret" . "key" "tls.crt") }}
  {{- $files = append $files (dict "flag" "key-file" "file" "client.key" "secret" . "key" "tls.key") }}
{{- end }}
{{- with include "unjam.tokenSecret" . }}
  {{- $files = append $files (dict "flag" "token-file" "file" "token" "secret" . "key" "token") }}
{{- end }}
{{- toJson $files }}
{{- end }}
