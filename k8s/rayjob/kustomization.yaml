# One manifest on a cluster made for it, with no service and no database. The results stay in the bucket.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sigmar
resources: [../common, job.yaml]
images:
  - {name: sigmar, newName: sigmar, newTag: 0.1.0}  # newName: where you pushed it
generatorOptions:
  disableNameSuffixHash: true
configMapGenerator:
  - name: sigmar
    behavior: merge
    literals:
      - SIGMAR_STORE=s3://sigmar/store
      - AWS_ENDPOINT_URL=https://s3.example.org
  - {name: manifest, files: [design.yaml]}
