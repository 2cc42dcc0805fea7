# Pod security level: restricted. Run `podprof keys keys` in this directory first.
resources:
- collector.yaml

secretGenerator:
- name: podprof-collector
  files: [keys/collector.key, keys/operator.key]
- name: podprof-worker
  files: [keys/worker.key]

# Jobs that are applied later refer to the workers' Secret by name.
generatorOptions:
  disableNameSuffixHash: true

images:
- name: podprof
  newName: podprof
  newTag: latest
