# PySM's templates. Only the job in ../templates writes here.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: templates}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 50Gi}}
