{{- if .Values.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "unjam.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "unjam.labels" . | fromYaml) .Values.alerts.labels | toJson }}
{{- $alerts := .Values.alerts }}
{{- $ours := printf "namespace=%q, job=%q" .Release.Namespace (include "unjam.headless" .) }}
{{- $sum := "sum by (namespace, job)" }}
{{- $decoded := printf "%s (rate(unjam_lock_frames_total{%s}[5m]))" $sum $ours }}
{{- $refused := printf "%s (rate(unjam_calls_total{%s, code=\"resource_exhausted\"}[5m]))" $sum $ours }}
{{- $percent := "{{ $value | humanizePercentage }}" }}
spec:
  groups:
    - name: unjam
      rules:
        - alert: UnjamDown
          expr: absent(unjam_ready{ {{- $ours -}} } == 1)
          for: 5m
          labels:
            severity: critical
            namespace: {{ quote .Release.Namespace }}
            job: {{ include "unjam.headless" . }}
          annotations:
            summary: No server is ready, or Prometheus can reach none.
        - alert: UnjamOverloaded
          expr: |
            {{ $refused }}
            / ({{ $refused }}
               + {{ $decoded }})
            > {{ $alerts.refusedShare }}
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $percent }} of the work offered is refused for want of room. Add pods."
        - alert: UnjamSlow
          expr: |
            histogram_quantile(0.95,
              sum by (namespace, job, le) (rate(unjam_frame_seconds_bucket{ {{- $ours -}} }[5m])))
            > {{ $alerts.latencySeconds }}
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "One frame in twenty takes over {{ "{{ $value | humanizeDuration }}" }}."
        - alert: UnjamLossOfLock
          expr: |
            {{ $sum }} (rate(unjam_lock_frames_total{ {{- $ours }}, state="unlocked"}[5m]))
            / {{ $decoded }}
            > {{ $alerts.unlockedShare }}
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: "{{ $percent }} of frames have no lock, so their bits cannot be trusted."
        - alert: UnjamJamming
          expr: |
            {{ $sum }} (rate(unjam_jammer_frames_total{ {{- $ours }}, kind!="none"}[5m]))
            / {{ $decoded }}
            > {{ $alerts.jammedShare }}
          for: 2m
          labels:
            severity: info
          annotations:
            summary: "{{ $percent }} of frames are jammed."
        - alert: UnjamFaults
          expr: |
            {{ $sum }} (increase(unjam_frames_total{ {{- $ours }}, outcome="internal"}[15m])) > 0
          labels:
            severity: warning
          annotations:
            summary: A frame met a bug. The log's "fault" event locates it.
{{- end }}
