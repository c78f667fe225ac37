apiVersion: batch/v1
kind: Job
metadata: {name: templates}
spec:
  ttlSecondsAfterFinished: 60
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: templates
          image: sigmar
          command: [sigmar, templates, d1, s1]
          env: [{name: PYSM_LOCAL_DATA, value: /templates}]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: templates, mountPath: /templates}]
      volumes:
        - {name: templates, persistentVolumeClaim: {claimName: templates}}
