# docker compose up -d              the service, on the GPU
# docker compose up -d cpu          the service, on a machine without one
# docker compose run --rm demo      the simulated amplifier, with no GPU needed
# docker compose up -d bridge       a board without an LSL program, as a stream
#
# Settings come from the environment, or from a file .env beside this one. See docs/deployment.md.

x-service: &service
  # LSL's discovery doesn't leave a container's own network.
  network_mode: host
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # /dev/null stands for no serial port.
  devices: ["${NERVELANE_SERIAL:-/dev/null}"]
  group_add: ["${NERVELANE_SERIAL_GROUP:-dialout}"]
  volumes:
    - data:/data
    - kernels:/var/cache/nervelane
    - &config ${NERVELANE_CONFIG:-./docker/config}:/config:ro
  # A variable without a value is passed on only if it is set.
  environment:
    NERVELANE_HOST: ${NERVELANE_HOST:-127.0.0.1}
    NERVELANE_PORT: ${NERVELANE_PORT:-8750}
    NERVELANE_TOKEN: ${NERVELANE_TOKEN:-}
    NERVELANE_TLS_CERT:
    NERVELANE_TLS_KEY:
    NERVELANE_ALLOWED_HOSTS:
    NERVELANE_ALLOWED_ORIGINS:
    NERVELANE_ALLOWED_PORTS: ${NERVELANE_ALLOWED_PORTS:-${NERVELANE_SERIAL:-}}
    NERVELANE_LOG_LEVEL:
    NERVELANE_LSL_SCOPE: ${NERVELANE_LSL_SCOPE:-machine}
    LSLAPICFG:

services:
  nervelane:
    <<: *service
    image: nervelane:cuda
    pull_policy: build
    build:
      context: .
      dockerfile: docker/Dockerfile
      target: cuda
      args:
        CUDA: ${NERVELANE_CUDA:-cuda13}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  cpu:
    <<: *service
    profiles: [cpu]
    image: nervelane:cpu
    pull_policy: build
    build: &cpu-build
      context: .
      dockerfile: docker/Dockerfile
      target: cpu

  bridge:
    <<: *service
    profiles: [bridge]
    image: nervelane:bridge
    pull_policy: build
    build: *cpu-build
    command: bridge ${NERVELANE_BRIDGE:-brainflow synthetic}
    devices: ["${NERVELANE_BRIDGE_SERIAL:-/dev/null}"]
    healthcheck:
      disable: true
    volumes: [*config]
    environment:
      NERVELANE_LSL_SCOPE: ${NERVELANE_LSL_SCOPE:-machine}
      LSLAPICFG:

  demo:
    profiles: [demo]
    image: nervelane:demo
    pull_policy: build
    build: *cpu-build
    network_mode: host
    init: true
    command: [demo]
    healthcheck:
      disable: true
    volumes:
      - kernels:/var/cache/nervelane

volumes:
  data:
  kernels:
