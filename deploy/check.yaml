---
# An example of `check` on a schedule. Its Job fails when the cluster is blocked, and the report is
# its log. It is suspended: set --to and `suspend: false`, or run it once with
#
#   kubectl -n admission-ready create job now --from=cronjob/admission-ready-check
apiVersion: batch/v1
kind: CronJob
metadata:
  name: admission-ready-check
spec:
  suspend: true
  schedule: 17 6 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 900
      template:
        metadata:
          labels:
            app.kubernetes.io/component: check
        spec:
          serviceAccountName: admission-ready
          restartPolicy: Never
          nodeSelector:
            kubernetes.io/os: linux
          containers:
            - name: check
              image: admission-ready
              args:
                - check
                - --checks=all
                # - --to=1.35
                - --read-only
                # The dry runs that --read-only withholds always leave the verdict unsure.
                - --strict=false
              resources:
                requests: {cpu: 10m, memory: 64Mi}
                limits: {memory: 512Mi}
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
