apiVersion: ray.io/v1
kind: RayJob
metadata: {name: forecast}
spec:
  entrypoint: sigmar run /manifest/design.yaml --actors=2 --ranks=2 --json
  submissionMode: HTTPMode  # the operator submits it, so there is no pod to do so
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token, secretName: sigmar-ray}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", object-store-memory: "100000000"}
      template:
        metadata:
          labels: {sigmar/ray: member}
        spec:
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: ray
              image: sigmar
              envFrom:
                - configMapRef: {name: sigmar}
                - secretRef: {name: sigmar-store}
              env: [{name: SIGMAR_RAY, value: auto}]
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {cpu: "2", memory: 4Gi}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              volumeMounts:
                - {name: manifest, mountPath: /manifest}
                - {name: templates, mountPath: /templates, readOnly: true}
          volumes:
            - {name: manifest, configMap: {name: manifest}}
            - {name: templates, persistentVolumeClaim: {claimName: templates, readOnly: true}}
    workerGroupSpecs:
      - groupName: workers
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams: {object-store-memory: "100000000"}
        template:
          metadata:
            labels: {sigmar/ray: member}
          spec:
            automountServiceAccountToken: false
            securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
            containers:
              - name: ray
                image: sigmar
                envFrom:
                  - configMapRef: {name: sigmar}
                  - secretRef: {name: sigmar-store}
                resources:
                  requests: {cpu: "2", memory: 8Gi}
                  limits: {cpu: "2", memory: 8Gi}
                securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
                volumeMounts: [{name: templates, mountPath: /templates, readOnly: true}]
            volumes:
              - {name: templates, persistentVolumeClaim: {claimName: templates, readOnly: true}}
