# Commits the stream of workers.yaml. While a slot is unfinished it fails and changes nothing.
# A pod that runs again finishes a commit that was cut off, or prints the same result.
apiVersion: batch/v1
kind: Job
metadata:
  name: orders-committer
spec:
  backoffLimit: 6
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: commit
          image: loader
          command: [loader, stream, commit]
          args:
            - --table=$(TABLE)
            - --label=$(LABEL)
            - --memory=512MiB
          envFrom:
            - configMapRef: {name: orders-load}
            - secretRef: {name: lakeload}
          resources:
            requests: {cpu: "2", memory: 640Mi}
            limits: {memory: 640Mi}
