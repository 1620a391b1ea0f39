# One load run on four pods, as a Kubernetes Indexed Job. No cluster has run this manifest.
#
# It needs an image whose entry point is weft, a ConfigMap with the workload, and a ReadWriteMany
# claim for the results. Set START_AT far enough ahead for every pod to be running by then:
#
#   kubectl create configmap weft-workload --from-file=workload.yaml
#   START_AT=$(date -u -d '+2 min' +%FT%TZ) envsubst '$START_AT' <load-job.yaml | kubectl create -f -
#
# Afterwards, `weft report shard-*.json` merges what is on the claim.
apiVersion: batch/v1
kind: Job
metadata:
  name: weft-load
spec:
  completionMode: Indexed
  completions: 4 # the same as parallelism, and as the N of --shard
  parallelism: 4
  backoffLimitPerIndex: 0 # a shard that ran again would run alone; the others go on
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        # This profile usually denies io_uring, and weft then uses epoll.
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: weft
          image: weft:latest
          imagePullPolicy: IfNotPresent
          args:
            - load
            - --file=/workload/workload.yaml
            - --shard=auto/4
            - --start-at=${START_AT}
            - --json=/results/shard-{shard}.json
          resources:
            requests: {cpu: "2", memory: 512Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: workload, mountPath: /workload, readOnly: true}
            - {name: results, mountPath: /results}
      volumes:
        - {name: workload, configMap: {name: weft-workload}}
        - {name: results, persistentVolumeClaim: {claimName: weft-results}}
