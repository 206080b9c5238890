# yaml-language-server: $schema=../../docs/rule.schema.json
apiVersion: unstick.io/v1
kind: Rule
metadata: {name: machine-too-old}
spec:
  title: A machine has not been replaced for 180 days
  severity: info
  match: {side: management, apiGroup: cluster.x-k8s.io, kind: Machine}
  when: now - timestamp(object.metadata.creationTimestamp) > duration('4320h')
  summary: "'Machine ' + object.metadata.name + ' is more than 180 days old.'"
  evidence:
    - source: metadata.creationTimestamp
      value: object.metadata.creationTimestamp
  advice: Roll its pool onto a current image, or upgrade the cluster.
  manual:
    cause: A machine gets the patches of its operating system only when it is replaced.
  tests:
    - name: made last year
      object:
        metadata: {name: shop-web-x2, creationTimestamp: "2025-06-01T00:00:00Z"}
      now: "2026-03-01T00:00:00Z"
      expect: finding
      summary: Machine shop-web-x2 is more than 180 days old.
    - name: made last month
      object:
        metadata: {creationTimestamp: "2026-02-01T00:00:00Z"}
      now: "2026-03-01T00:00:00Z"
      expect: healthy
