{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "unjam.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "unjam.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "unjam.serverLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: 50051
      from:
        - podSelector:
            matchLabels:
              {{- include "unjam.releaseLabels" . | nindent 14 }}
              app.kubernetes.io/component: test
        {{- range .Values.networkPolicy.clients }}
        - {{ toJson . }}
        {{- end }}
    {{- /* A rule with no peers would admit everyone. */}}
    {{- with .Values.networkPolicy.monitoring }}
    - ports:
        - port: 9464
      from: {{ toJson . }}
    {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
