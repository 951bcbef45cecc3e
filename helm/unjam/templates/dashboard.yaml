{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "unjam.fullname" . }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "unjam.labels" . | fromYaml) .Values.dashboard.labels | toJson }}
data:
  unjam.json: | {{- .Files.Get "dashboards/unjam.json" | trim | nindent 4 }}
{{- end }}
