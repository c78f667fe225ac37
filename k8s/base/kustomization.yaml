apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sigmar
resources: [../common, service.yaml, ray.yaml, gc.yaml]
