# The Job of ../job, for PyTorch. Pod security level: restricted.
resources:
- ../job

namePrefix: torch-

configMapGenerator:
- name: kineto
  literals: [kineto.conf=ON_DEMAND_CONFIG_UPDATE_INTERVAL_SECS=1]

patches:
- path: job.yaml
- target: {kind: Service}
  patch: |
    - {op: replace, path: /spec/selector, value: {batch.kubernetes.io/job-name: torch-train}}
