# Example alerts for Prometheus, on a collector's /metrics.
groups:
  - name: podprof
    rules:
      - alert: TrainingIncident
        expr: podprof_job_open_incidents > 0
        annotations:
          summary: "Job {{ $labels.training_job }} is slow, hung or dead; see podprof incidents"
      - alert: TrainingSlow
        expr: podprof_job_step_seconds > 1.3 * (podprof_job_usual_step_seconds > 0)
        for: 10m
        annotations:
          summary: "Steps of job {{ $labels.training_job }} take 30% longer than usual"
