apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: sigmar}
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token, secretName: sigmar-ray}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 120
    resources:
      requests: {cpu: 100m, memory: 512Mi}
      limits: {cpu: 500m, memory: 512Mi}
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  headGroupSpec:
    rayStartParams: {num-cpus: "0", object-store-memory: "100000000"}
    template:
      metadata:
        labels: {sigmar/ray: member}
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: ray
            image: sigmar
            resources:
              requests: {cpu: 500m, memory: 4Gi}
              limits: {cpu: "2", memory: 4Gi}
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  workerGroupSpecs:
    - groupName: workers
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {object-store-memory: "100000000"}  # maps go through S3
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
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi, ephemeral-storage: 20Gi}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              volumeMounts: [{name: templates, mountPath: /templates, readOnly: true}]
          volumes:
            - {name: templates, persistentVolumeClaim: {claimName: templates, readOnly: true}}
