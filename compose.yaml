# docker compose up -d              the service, on the GPU
# docker compose up -d cpu          the service, on a machine without one
# docker compose run --rm demo      the simulated amplifier, with no GPU needed

x-service: &service
  # LSL's discovery and its replies don't pass through a bridge's NAT.
  network_mode: host
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - data:/data
    - kernels:/var/cache/nervelane
  environment:
    NERVELANE_HOST: ${NERVELANE_HOST:-127.0.0.1}
    NERVELANE_PORT: ${NERVELANE_PORT:-8750}
    NERVELANE_TOKEN: ${NERVELANE_TOKEN:-}
    NERVELANE_LSL_SCOPE: ${NERVELANE_LSL_SCOPE:-machine}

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
