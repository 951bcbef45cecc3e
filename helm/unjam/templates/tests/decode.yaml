{{- if or (not .Values.auth.clientCaSecret) .Values.auth.clientCertSecret }}
{{- $files := include "unjam.clientFiles" . }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "unjam.fullname" . }}-test
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "unjam.labels" . | nindent 4 }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "unjam.podSettings" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: load
      {{- include "unjam.containerSettings" . | nindent 6 }}
      # Small frames with no jammer, few enough to leave the servers and their alerts undisturbed.
      args:
        - load
        - --server={{ include "unjam.address" . }}
        {{- if not .Values.insecure }}
        - --server-name={{ include "unjam.serverName" . }}
        {{- end }}
        {{- range fromJsonArray $files }}
        - --{{ .flag }}=/etc/unjam/{{ .file }}
        {{- end }}
        - --duration=3
        - --rate=5
        - --retry-for=10
        - --chips-per-bit=128
        - --bit-count=100
        - --user-count=4
        - --jammer=none
      resources:
        requests:
          cpu: 250m
          memory: 512Mi
        limits:
          memory: 1Gi
  volumes: {{- include "unjam.volumes" $files | nindent 4 }}
{{- end }}
