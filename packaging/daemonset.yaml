# One agent on every node. Set `image` to a build of packaging/Dockerfile, and KPROF_PUSH to your
# server. A password goes in the secret kprof-agent, as KPROF_CLICKHOUSE_PASSWORD.
apiVersion: v1
kind: Namespace
metadata:
  name: kprof
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kprof-agent
  namespace: kprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kprof-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kprof-agent
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: kprof:0.2.0
          args: [agent]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: KPROF_LABEL
              value: host=$(NODE_NAME)
            - name: KPROF_PUSH
              value: clickhouse://clickhouse:8123/kprof
            - name: KPROF_LISTEN  # on loopback, which kubectl port-forward reaches
              value: "7070"
            - name: KPROF_NODE_ROOT
              value: /node
          envFrom:
            - secretRef:
                name: kprof-agent
                optional: true
          # Only a privileged container shares the node's cgroup namespace, and so sees other
          # pods' cgroups.
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              memory: 1Gi
          volumeMounts:
            - {name: store, mountPath: /var/lib/kprof}
            - {name: cache, mountPath: /var/cache/kprof}
            - {name: logs, mountPath: /node/var/log, readOnly: true}
      volumes:
        - name: store
          hostPath: {path: /var/lib/kprof, type: DirectoryOrCreate}
        - name: cache
          emptyDir: {}
        - name: logs
          hostPath: {path: /var/log, type: Directory}
