apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml
images:
  - name: procura
    newName: registry.example.com/procura
    newTag: 0.1.0
configMapGenerator:
  - name: procura
    literals:
      - PROCURA_PUBLIC_URL=https://procura.example.com
      - PROCURA_LOG=info
