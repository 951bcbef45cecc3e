{{- include "unjam.checks" . }}
{{- $host := ternary "[::]" "0.0.0.0" .Values.ipv6 }}
{{- $files := include "unjam.serverFiles" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "unjam.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "unjam.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
  selector:
    matchLabels: {{- include "unjam.serverLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "unjam.serverLabels" . | fromYaml) .Values.podLabels | toJson }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "unjam.podSettings" . | nindent 6 }}
      # The server needs its two drain times and two seconds more. The rest is margin.
      terminationGracePeriodSeconds: {{ add .Values.server.drainDelay .Values.server.drainTimeout 5 }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson . }}
      {{- else }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "unjam.serverLabels" . | nindent 14 }}
      {{- end }}
      containers:
        - name: server
          {{- include "unjam.containerSettings" . | nindent 10 }}
          args:
            - serve
            - "--listen={{ $host }}:50051"
            - "--http-listen={{ $host }}:9464"
            {{- range $name, $value := .Values.server }}
            {{- if not (kindIs "invalid" $value) }}
            - --{{ kebabcase $name }}={{ $value }}
            {{- end }}
            {{- end }}
            {{- range fromJsonArray $files }}
            - --{{ .flag }}=/etc/unjam/{{ .file }}
            {{- end }}
            {{- if .Values.insecure }}
            - --insecure
            {{- end }}
          {{- with .Values.extraEnv }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - name: grpc
              containerPort: 50051
            - name: http
              containerPort: 9464
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          # Five minutes, for a crowded node whose CPU needs the kernels compiled again.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          # /healthz itself waits five seconds for the event loop.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 6
            failureThreshold: 3
      volumes: {{- include "unjam.volumes" $files | nindent 8 }}
