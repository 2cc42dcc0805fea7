# Lets the ranks find one another, as train-0.train and so on.
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  selector:
    batch.kubernetes.io/job-name: train
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    spec:
      subdomain: train
      # So that the name `podprof` also resolves if you set hostNetwork.
      dnsPolicy: ClusterFirstWithHostNet
      restartPolicy: Never
      # The training process's own time to stop, plus the worker's --drain-timeout.
      terminationGracePeriodSeconds: 150
      automountServiceAccountToken: false
      # A Service named podprof would otherwise add PODPROF_* variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
      # A sidecar: it is stopped after the training container, and its exit code is not the Job's.
      - name: podprof
        image: podprof
        restartPolicy: Always
        args: [worker, --drain-timeout=2m, --child-memory=3G]
        env:
        - {name: PODPROF_COLLECTOR, value: "podprof:7420"}
        - {name: PODPROF_KEY, value: /keys}
        - {name: PODPROF_TARGET, value: "127.0.0.1:9012"}
        - name: PODPROF_JOB
          valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
        - name: POD_INDEX
          valueFrom:
            fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
        # Not left to the host name, which under hostNetwork is the node's for every pod on it.
        - {name: PODPROF_NAME, value: "$(PODPROF_JOB)-$(POD_INDEX)"}
        # The roster of those names. Keep it to `completions`.
        - {name: PODPROF_HOSTS, value: "$(PODPROF_JOB)-[0-3]"}
        - name: PODPROF_NODE
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        resources:
          requests: {cpu: 100m, memory: 256Mi}
          limits: {memory: 4Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: podprof-spool, mountPath: /spool}
        - {name: podprof-key, mountPath: /keys, readOnly: true}
      containers:
      # Your training container goes here. In this stand-in, rank 2 is slow.
      - name: train
        image: podprof-example
        command: [podprof-example, "127.0.0.1:9012", $(JOB_COMPLETION_INDEX), train-0.train, "2"]
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        # TensorFlow writes its trace itself, to a path that the worker names.
        volumeMounts:
        - {name: podprof-spool, mountPath: /spool}
      volumes:
      - name: podprof-spool
        emptyDir: {}
      - name: podprof-key
        secret: {secretName: podprof-worker, defaultMode: 0440}
