# Preloads PySM templates. List the presets in job.yaml, and apply this after an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sigmar
resources: [job.yaml]
images:
  - {name: sigmar, newName: sigmar, newTag: 0.1.0}  # newName: where you pushed it
