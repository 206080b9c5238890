# yaml-language-server: $schema=../../docs/rule.schema.json
apiVersion: unstick.io/v1
kind: Rule
metadata: {name: budget-never-allows-eviction}
spec:
  title: A PodDisruptionBudget can never allow an eviction
  severity: critical
  match: {side: workload, apiGroup: policy, kind: PodDisruptionBudget}
  when: object.spec.?maxUnavailable.orValue(1) in [0, '0%'] || object.spec.?minAvailable.orValue(0) == '100%'
  summary: "'PodDisruptionBudget ' + object.metadata.name + ' allows no eviction, however healthy its pods are.'"
  evidence:
    - {source: spec.maxUnavailable, value: "object.spec.?maxUnavailable"}
    - {source: spec.minAvailable, value: "object.spec.?minAvailable"}
  advice: Ask the workload's owner to let one pod be unavailable at a time.
  manual:
    cause: No node with one of its pods can be drained, so the next upgrade stops there.
  fix:
    title: Let one pod be evicted at a time
    onlyIf: object.?status.expectedPods.orValue(0) > 1
    patch: "{'spec': {'maxUnavailable': 1, 'minAvailable': null}}"
    replacesNodes: false
    impact: A drain may then evict one of its pods at a time. A drain that waits for this budget goes on at once.
  tests:
    - name: all pods must stay
      object:
        spec: {minAvailable: 100%}
        status: {expectedPods: 3}
      expect: finding
      fixed:
        spec: {maxUnavailable: 1, minAvailable: null}
    - name: no pod may go
      object:
        spec: {maxUnavailable: 0}
      expect: finding
    - name: one pod may go
      object:
        spec: {maxUnavailable: 1}
      expect: healthy
