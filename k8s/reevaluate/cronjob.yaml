apiVersion: batch/v1
kind: CronJob
metadata:
  name: paratune-reevaluate
  labels:
    app.kubernetes.io/name: paratune
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  failedJobsHistoryLimit: 5
  jobTemplate:
    spec:
      activeDeadlineSeconds: 21600  # Without it, one stuck run would block all later ones.
      backoffLimit: 2
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: main
              image: localhost/paratune-decode:0.3.0
              imagePullPolicy: IfNotPresent
              command: [paratune, reevaluate]
              # These arguments evaluate the demo's model. Put your own model and test sets here.
              args:
                - --model=$(PARATUNE_BUCKET)/demo/finetuned
                - --src=demo=$(PARATUNE_BUCKET)/demo/test
                - --ref=standard=$(PARATUNE_BUCKET)/demo/test
                - --ref=paraphrased@orig-en=$(PARATUNE_BUCKET)/demo/data/test-paraphrased.de
                - --threads=1
                - --out=$(PARATUNE_BUCKET)/history
              terminationMessagePolicy: FallbackToLogsOnError
              envFrom:
                - secretRef: {name: paratune-storage}
              resources:
                requests: {cpu: "1", memory: 1Gi}
                limits: {memory: 4Gi}  # For a large model, add nvidia.com/gpu: 1.
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: scratch, mountPath: /tmp}
          volumes:
            - {name: scratch, emptyDir: {}}
