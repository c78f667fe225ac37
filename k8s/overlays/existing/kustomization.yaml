# The service on a PostgreSQL and a bucket that you have. Put their secrets in ../../common/*.env.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sigmar
resources: [../../base]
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
      - AWS_REGION=us-east-1
      - SIGMAR_DATABASE=postgresql://sigmar@postgres.example.org:5432/sigmar?sslmode=require
