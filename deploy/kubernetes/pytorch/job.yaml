apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  template:
    spec:
      subdomain: torch-train
      # With these two, the worker can read each process's rank, and tell ranks from their helpers.
      shareProcessNamespace: true
      securityContext: {runAsUser: 65532}
      initContainers:
      - name: podprof
        env:
        - {name: PODPROF_TARGET, value: "kineto:/tmp/podprof"}
        volumeMounts:
        - {name: podprof-kineto, mountPath: /tmp/podprof}
      containers:
      # Your training container goes here.
      - name: train
        image: your-pytorch-image
        command:
        - torchrun
        - --nnodes=4
        - --nproc-per-node=gpu
        - --node-rank=$(JOB_COMPLETION_INDEX)
        - --master-addr=torch-train-0.torch-train
        - train.py
        env:
        - {name: KINETO_USE_DAEMON, value: "1"}
        - {name: KINETO_CONFIG, value: /etc/kineto/kineto.conf}
        - {name: KINETO_IPC_SOCKET_DIR, value: /tmp/podprof}
        securityContext: {readOnlyRootFilesystem: false}
        volumeMounts:
        # The socket and the traces. It must have the same path in both containers.
        - {name: podprof-kineto, mountPath: /tmp/podprof}
        - {name: kineto, mountPath: /etc/kineto, readOnly: true}
        - {mountPath: /spool, $patch: delete}
      volumes:
      - name: podprof-kineto
        emptyDir: {}
      - name: kineto
        configMap: {name: kineto}
