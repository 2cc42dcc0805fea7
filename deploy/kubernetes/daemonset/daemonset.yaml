# A worker on each labelled node, for training pods that have their profiler port on the node's own
# address (hostNetwork or hostPort). It shares no volume with them, so TensorFlow needs the sidecar.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: podprof-worker
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: podprof-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podprof-worker
    spec:
      nodeSelector:
        podprof: enabled
      # Nodes with accelerators are usually tainted.
      tolerations:
      - {operator: Exists, effect: NoSchedule}
      terminationGracePeriodSeconds: 150
      automountServiceAccountToken: false
      # A Service named podprof would otherwise add PODPROF_* variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: podprof
        image: podprof
        args: [worker, --drain-timeout=2m, --child-memory=3G]
        env:
        - {name: PODPROF_COLLECTOR, value: "podprof:7420"}
        - {name: PODPROF_KEY, value: /keys}
        - {name: PODPROF_JOB, value: nodes}
        - name: PODPROF_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        - name: NODE_ADDRESS
          valueFrom: {fieldRef: {fieldPath: status.hostIP}}
        - {name: PODPROF_TARGET, value: "$(NODE_ADDRESS):9012"}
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
      volumes:
      - name: podprof-spool
        emptyDir: {}
      - name: podprof-key
        secret: {secretName: podprof-worker, defaultMode: 0440}
