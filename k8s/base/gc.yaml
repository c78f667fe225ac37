apiVersion: batch/v1
kind: CronJob
metadata: {name: gc}
spec:
  schedule: 17 3 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {app: gc}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: gc
              image: sigmar
              command: [sigmar, gc]
              envFrom:
                - configMapRef: {name: sigmar}
                - secretRef: {name: sigmar-store}
              resources:
                requests: {cpu: 100m, memory: 512Mi}
                limits: {cpu: "1", memory: 4Gi}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
