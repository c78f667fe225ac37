# What the service and a RayJob both need. Run ../make-secrets.sh first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sigmar
resources: [namespace.yaml, network.yaml, templates.yaml]
generatorOptions:
  disableNameSuffixHash: true  # kustomize cannot follow names into KubeRay's resources
configMapGenerator:
  - name: sigmar
    literals:
      - SIGMAR_STORE=s3://sigmar/store
      - AWS_REGION=us-east-1
      - PYSM_LOCAL_DATA=/templates
secretGenerator:
  - {name: sigmar-store, envs: [store.env]}
  - {name: sigmar-service, envs: [service.env]}
  - {name: sigmar-ray, envs: [ray.env]}
