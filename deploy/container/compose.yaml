# A collector and four training hosts, of which node3 is slow. See docs/containers.md.
x-confined: &confined
  image: ${PODPROF_IMAGE:-podprof-example}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-after-keys: &after-keys
  depends_on:
    keys:
      condition: service_completed_successfully

x-host: &host
  <<: [*confined, *after-keys]
  init: true
  # The command is the rank. Your own training command goes in place of podprof-example.
  entrypoint:
    - sh
    - -c
    - podprof-example 127.0.0.1:9012 "$$0" node1 2 & exec podprof worker
  environment:
    PODPROF_COLLECTOR: collector:7420
    PODPROF_KEY: /keys
    PODPROF_JOB: example
    PODPROF_HOSTS: node[1-4]
    PODPROF_TARGET: 127.0.0.1:9012
  volumes: ["worker-key:/keys:ro", "spool:/spool"]
  # Longer than the worker's --drain-timeout.
  stop_grace_period: 30s

services:
  # Makes the keys once. The hosts' volume gets only the worker's.
  keys:
    <<: *confined
    build:
      context: ../..
      dockerfile: deploy/container/Dockerfile
      target: example
      args: [BASE]
    entrypoint:
      - sh
      - -ec
      - test -e /data/operator.key || podprof keys /data; cp /data/worker.key /keys
    volumes: ["all-keys:/data", "worker-key:/keys"]

  collector:
    <<: [*confined, *after-keys]
    command: [collector, --logdir, /data, --listen, "*:7420"]
    environment:
      PODPROF_KEY: /keys
    volumes: ["all-keys:/keys:ro", "runs:/data"]
    healthcheck:
      test: [CMD, podprof, hosts]

  node1: {<<: *host, hostname: node1, command: ["0"]}
  node2: {<<: *host, hostname: node2, command: ["1"]}
  node3: {<<: *host, hostname: node3, command: ["2"]}
  node4: {<<: *host, hostname: node4, command: ["3"]}

networks:
  default:
    internal: true

volumes:
  all-keys:
  worker-key:
  runs:
  spool:
