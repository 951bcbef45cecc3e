{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "unjam.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "unjam.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "unjam.releaseLabels" . | nindent 6 }}
      app.kubernetes.io/component: headless
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
