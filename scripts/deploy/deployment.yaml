# weft as a proxy before the Service `app`. No cluster has run this manifest.
apiVersion: v1
kind: ConfigMap
metadata:
  name: weft
data:
  weft.yaml: |
    # Probes and Prometheus come to the pod's address, so loopback would not do. Off loopback and
    # with no token_file, the port answers only /metrics, /healthz and /readyz.
    admin: {address: ":9901"}
    # The delay lets the Service forget a pod before the pod stops listening.
    shutdown: {delay: 5s, drain: 20s}
    access_log: stdout
    listeners:
      - address: ":8080"
    upstreams:
      app:
        servers: ["app:80"]
    routes:
      - {name: app, proxy: app}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weft
spec:
  replicas: 2
  selector:
    matchLabels: {app: weft}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: weft}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9901"}
    spec:
      terminationGracePeriodSeconds: 30 # above shutdown.delay plus shutdown.drain
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set variables that start with WEFT_
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        # This denies io_uring, so weft falls back to epoll. For io_uring, copy seccomp.json to
        # /var/lib/kubelet/seccomp/weft.json on each node, and use instead:
        #   seccompProfile: {type: Localhost, localhostProfile: weft.json}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: weft
          image: weft:latest
          imagePullPolicy: IfNotPresent
          args: [serve, /etc/weft/weft.yaml, --watch]
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9901}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
          resources: # the CPU limit sets the number of workers
            requests: {cpu: "2", memory: 256Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: # the whole folder: a subPath mount never sees an update
            - {name: configuration, mountPath: /etc/weft, readOnly: true}
            - {name: buffers, mountPath: /tmp} # for `buffer` and FastCGI
      volumes:
        - {name: configuration, configMap: {name: weft}}
        - {name: buffers, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: weft
spec:
  selector: {app: weft}
  ports:
    - {name: http, port: 80, targetPort: http}
