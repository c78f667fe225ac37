# Nothing comes in unless another policy allows it, and nothing reaches the cloud's metadata service.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: default}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector: {}
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.169.254/32]}
---
# Ray and MPI use ports of their own choosing, and MPI has no authentication.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ray}
spec:
  podSelector: {matchLabels: {sigmar/ray: member}}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {sigmar/ray: member}}}]
    - from:
        - namespaceSelector: {matchLabels: {sigmar/kuberay: operator}}
      ports: [{port: 8265}]
