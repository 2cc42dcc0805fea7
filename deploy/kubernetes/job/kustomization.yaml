# Pod security level: restricted. Needs Kubernetes 1.29 or later, for the sidecar.
resources:
- job.yaml

images:
- name: podprof
  newName: podprof
  newTag: latest
- name: podprof-example
  newName: podprof-example
  newTag: latest
