# Pod security level: restricted.
resources:
- daemonset.yaml

images:
- name: podprof
  newName: podprof
  newTag: latest
