# yaml-language-server: $schema=../../docs/rule.schema.json
apiVersion: unstick.io/v1
kind: Rule
metadata: {name: kubelet-version-drift}
spec:
  title: A Node runs another kubelet than its Machine asks for
  severity: warning
  match: {side: workload, kind: Node}
  related:
    machines: {side: management, apiGroup: cluster.x-k8s.io, kind: Machine, via: referrer}
  when: >-
    related.machines.exists(machine,
    has(machine.spec.version) && semver(machine.spec.version) != semver(object.status.nodeInfo.kubeletVersion))
  summary: >-
    'Node %s runs kubelet %s, and its Machine asks for %s.'.format(
    [object.metadata.name, object.status.nodeInfo.kubeletVersion, related.machines[0].spec.version])
  evidence:
    - source: status.nodeInfo.osImage
      value: object.status.nodeInfo.?osImage
  advice: Point the pool's machine template at an image that was built for this version of Kubernetes.
  manual:
    cause: The kubelet comes with the machine's image. With the wrong image an upgrade looks finished, and is not.
    notThisFault: A difference in the build's suffix, such as `+vmware.1`.
  tests:
    - name: an image of the version before
      object:
        metadata: {name: shop-web-x2}
        status: {nodeInfo: {kubeletVersion: v1.29.6}}
      related:
        machines: [{spec: {version: v1.30.2}}]
      expect: finding
      summary: Node shop-web-x2 runs kubelet v1.29.6, and its Machine asks for v1.30.2.
    - name: a vendor's build of the same version
      object:
        status: {nodeInfo: {kubeletVersion: v1.30.2+vmware.1}}
      related:
        machines: [{spec: {version: v1.30.2}}]
      expect: healthy
    - name: a Node that Cluster API did not make
      object:
        status: {nodeInfo: {kubeletVersion: v1.29.6}}
      expect: healthy
