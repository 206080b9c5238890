# yaml-language-server: $schema=../../docs/rule.schema.json
apiVersion: unstick.io/v1
kind: Rule
metadata: {name: machine-without-health-check}
spec:
  title: No MachineHealthCheck would replace a machine
  severity: info
  grace: 30m
  match: {side: management, apiGroup: cluster.x-k8s.io, kind: Machine}
  related:
    checks: {apiGroup: cluster.x-k8s.io, kind: MachineHealthCheck, via: cluster}
  # A check that selects by expressions is given the benefit of the doubt.
  when: >-
    !has(object.metadata.deletionTimestamp) &&
    !related.checks.exists(check, check.spec.?selector.matchLabels.orValue({})
    .all(key, value, object.metadata.?labels[key] == optional.of(value)))
  since: object.metadata.?creationTimestamp
  summary: "'No MachineHealthCheck selects Machine ' + object.metadata.name + '.'"
  evidence:
    - source: The cluster's MachineHealthChecks
      value: related.checks.map(check, check.metadata.name)
  advice: Add a health check for its pool, in the ClusterClass or in the Cluster's topology.
  manual:
    cause: Cluster API replaces a broken machine only if a MachineHealthCheck selects it.
  tests:
    - name: a check for another pool
      object:
        metadata: {name: shop-gpu-x2, labels: {pool: gpu}}
      related:
        checks: [{spec: {selector: {matchLabels: {pool: web}}}}]
      expect: finding
    - name: a check for its pool
      object:
        metadata: {labels: {pool: gpu, site: north}}
      related:
        checks: [{spec: {selector: {matchLabels: {pool: gpu}}}}]
      expect: healthy
    - name: a new cluster whose checks are yet to be made
      object:
        metadata: {creationTimestamp: "2026-03-01T11:55:00Z"}
      now: "2026-03-01T12:00:00Z"
      expect: underway
