# One address, for a port-forward or a balancer that speaks gRPC. It never exposes the HTTP port.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "unjam.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "unjam.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "unjam.serverLabels" . | nindent 4 }}
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
---
# An address for each pod, for clients that take them in turn, and for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "unjam.headless" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "unjam.labels" . | nindent 4 }}
    app.kubernetes.io/component: headless
spec:
  clusterIP: None
  selector: {{- include "unjam.serverLabels" . | nindent 4 }}
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
    - name: http
      port: 9464
      targetPort: http
