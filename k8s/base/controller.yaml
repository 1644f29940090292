# Every step inherits this Job's environment, mounted keys, security contexts and pull settings. Its
# image has this one's registry and tag, and is named after its command, such as paratune-train.
apiVersion: batch/v1
kind: Job
metadata:
  name: paratune
  labels:
    app.kubernetes.io/name: paratune
spec:
  backoffLimit: 10
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 3]}
      # Exit 143 means SIGTERM. This rule covers a pod deleted by hand, which gets no DisruptionTarget.
      - action: Ignore
        onExitCodes: {operator: In, values: [143]}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: paratune
    spec:
      serviceAccountName: paratune
      restartPolicy: Never
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: main
          image: localhost/paratune-controller:0.3.0
          imagePullPolicy: IfNotPresent
          command: [paratune]
          args: [controller]  # An overlay adds the pipeline and its options.
          terminationMessagePolicy: FallbackToLogsOnError
          envFrom:
            - secretRef: {name: paratune-storage}
          env:
            - name: PARATUNE_JOB
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
