# Four workers stage one file each as the slots of one stream. Nothing is visible until committer.yaml has run.
# docs/production.md has the commands. For another number of workers, change completions and --writers together.
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-load
data:
  TABLE: shop.orders
  LABEL: orders-2026-12-25
  INPUT: s3://drop/orders/2026-12-25
---
apiVersion: batch/v1
kind: Job
metadata:
  name: orders-workers
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 12
  podFailurePolicy:
    rules:
      # Wrong usage does not get better with another try.
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      restartPolicy: Never
      initContainers:
        # Every pod runs this. The label makes them all get the same stream.
        - name: create
          image: loader
          command: [loader, stream, create]
          args:
            - --table=$(TABLE)
            - --label=$(LABEL)
            - --writers=4
            - --mode=upsert
            - --key=order_id
            - --schema=order_id long not null, item string
          envFrom:
            - configMapRef: {name: orders-load}
            - secretRef: {name: lakeload}
      containers:
        # A pod that runs again replaces its unfinished try, and leaves a finished slot as it is.
        - name: write
          image: loader
          command: [loader, stream, write]
          args:
            - --table=$(TABLE)
            - --label=$(LABEL)
            - --slot=$(JOB_COMPLETION_INDEX)
            - --memory=512MiB
            - $(INPUT)/part-$(JOB_COMPLETION_INDEX).csv
          envFrom:
            - configMapRef: {name: orders-load}
            - secretRef: {name: lakeload}
          resources:
            requests: {cpu: "2", memory: 640Mi}
            limits: {memory: 640Mi}
