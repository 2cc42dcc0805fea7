apiVersion: v1
kind: Service
metadata:
  name: podprof
spec:
  selector:
    app.kubernetes.io/name: podprof-collector
  ports:
  - {name: control, port: 7420}
  - {name: http, port: 7421}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: podprof-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podprof-collector
spec:
  # All of a job's workers must reach the same collector.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: podprof-collector
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podprof-collector
    spec:
      automountServiceAccountToken: false
      # A Service named podprof would otherwise add PODPROF_* variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: collector
        image: podprof
        args:
        - collector
        - --logdir=/data
        - --listen=*:7420
        - --http-listen=*:7421
        - --child-memory=7G
        env:
        # A directory, so that `kubectl exec ... podprof capture` finds the operator's key too.
        - {name: PODPROF_KEY, value: /keys}
        ports:
        - {name: control, containerPort: 7420}
        - {name: http, containerPort: 7421}
        # It listens only once it has looked through the volume for unfinished runs.
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 2
          failureThreshold: 150
        readinessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          requests: {cpu: "1", memory: 1Gi}
          limits: {memory: 8Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: runs, mountPath: /data}
        - {name: keys, mountPath: /keys, readOnly: true}
      volumes:
      - name: runs
        persistentVolumeClaim: {claimName: podprof-runs}
      - name: keys
        secret: {secretName: podprof-collector, defaultMode: 0440}
