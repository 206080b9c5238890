# yaml-language-server: $schema=../../docs/rule.schema.json
apiVersion: unstick.io/v1
kind: Rule
metadata: {name: pool-too-small}
spec:
  title: A pool cannot lose a machine
  severity: warning
  match: {side: management, apiGroup: cluster.x-k8s.io, kind: Cluster}
  # A pool with no replicas is left to an autoscaler.
  when: object.spec.?topology.workers.machineDeployments.orValue([]).exists(pool, pool.?replicas.orValue(0) == 1)
  summary: >-
    'Cluster %s has pools of one machine: %s.'.format([object.metadata.name,
    object.spec.topology.workers.machineDeployments.map(pool, pool.?replicas.orValue(0) == 1, pool.name).join(', ')])
  evidence:
    - source: spec.topology.workers.machineDeployments
      value: >-
        object.spec.topology.workers.machineDeployments
        .map(pool, has(pool.replicas), pool.name + ' has ' + string(pool.replicas)).join(', ')
  advice: Give each pool at least two machines.
  manual:
    cause: While the only machine of a pool is drained or broken, the pods that need that pool have nowhere to run.
    notThisFault: A pool that is scaled to zero, or that an autoscaler sizes.
  fix:
    title: Add a machine to each pool of one
    patch: >-
      {'spec': {'topology': {'workers': {'machineDeployments':
      object.spec.topology.workers.machineDeployments
      .map(pool, pool.?replicas.orValue(0) == 1, {'name': pool.name, 'replicas': 2})}}}}
    replacesNodes: false
    impact: Each of these pools gets a second machine, for which the infrastructure must have room.
  tests:
    - name: only the pool of one grows
      object:
        metadata: {name: shop}
        spec:
          topology:
            workers:
              machineDeployments: [{name: web, replicas: 3}, {name: gpu, replicas: 1}]
      expect: finding
      summary: "Cluster shop has pools of one machine: gpu."
      fixed:
        spec:
          topology:
            workers:
              machineDeployments: [{name: web, replicas: 3}, {name: gpu, replicas: 2}]
    - name: an autoscaled pool and an empty one
      object:
        spec:
          topology:
            workers:
              machineDeployments: [{name: batch}, {name: spare, replicas: 0}]
      expect: healthy
    - name: a Cluster without a topology
      object: {spec: {}}
      expect: healthy
