# The sandbox image under the restrictions that a server gives its containers, for looking around by hand:
#
#   docker compose -f docker/compose.yaml run --rm --build sandbox
#
# A server starts and stops its own containers, and needs nothing from this file.
services:
  sandbox:
    build:
      context: .
      args:
        BASE: ${TOOLKILN_SANDBOX__DOCKER_BASE_IMAGE:-python:3.11-slim}
    image: toolkiln-sandbox:by-hand
    stdin_open: true
    network_mode: none
    ipc: none
    read_only: true
    user: "65534:65534"
    cap_drop: [ALL]
    security_opt: ["no-new-privileges"]
    mem_limit: 3g
    memswap_limit: 3g
    pids_limit: 128
    logging:
      driver: none
    tmpfs:
      - /work:uid=65534,gid=65534,mode=700,size=512m
