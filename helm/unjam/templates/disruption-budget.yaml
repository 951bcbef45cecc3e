{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "unjam.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "unjam.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "unjam.serverLabels" . | nindent 6 }}
{{- end }}
