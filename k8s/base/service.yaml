apiVersion: apps/v1
kind: Deployment
metadata: {name: sigmar}
spec:
  replicas: 1
  strategy: {type: Recreate}  # an old version must not meet a migrated database
  selector: {matchLabels: {app: sigmar}}
  template:
    metadata:
      labels: {app: sigmar, sigmar/ray: member}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true  # the raylet watches its drivers by process id
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: service
          image: sigmar
          # Four crews of four CPUs fill the four workers in ray.yaml.
          command: [sigmar, serve, --host=0.0.0.0, --port=8000, --crews=4, --actors=4, --limit=process_memory_gb=3.5]
          ports: [{name: http, containerPort: 8000}]
          envFrom:
            - configMapRef: {name: sigmar}
            - secretRef: {name: sigmar-store}
            - secretRef: {name: sigmar-service}
          env:
            - {name: SIGMAR_RAY, value: "sigmar-head-svc:6379"}
            - {name: RAY_AUTH_MODE, value: token}
            - {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: sigmar-ray, key: auth_token}}}
          startupProbe: {httpGet: {path: /health, port: http}, periodSeconds: 5, failureThreshold: 720}
          livenessProbe: {httpGet: {path: /health, port: http}, periodSeconds: 20, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /health/ready, port: http}, timeoutSeconds: 10}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 6Gi, ephemeral-storage: 20Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: ray, mountPath: /tmp/ray}
            - {name: templates, mountPath: /templates, readOnly: true}
        # A Ray driver needs a node beside it. This one has no CPUs, so no work comes here.
        - name: raylet
          image: sigmar
          command: [ray, start, "--address=sigmar-head-svc:6379", --num-cpus=0, --object-store-memory=100000000, --block]
          env:
            - {name: RAY_AUTH_MODE, value: token}
            - {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: sigmar-ray, key: auth_token}}}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: ray, mountPath: /tmp/ray}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - {name: ray, emptyDir: {}}
        - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 256Mi}}
        - {name: templates, persistentVolumeClaim: {claimName: templates, readOnly: true}}
---
apiVersion: v1
kind: Service
metadata: {name: sigmar}
spec:
  selector: {app: sigmar}
  ports: [{name: http, port: 8000, targetPort: http}]
---
# Give this label to the namespaces of your ingress controller and your Prometheus.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: service}
spec:
  podSelector: {matchLabels: {app: sigmar}}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {sigmar/client: allowed}}}]
      ports: [{port: 8000}]
