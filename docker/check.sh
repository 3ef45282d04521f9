#!/usr/bin/env bash
# Checks what can be checked without a container engine, and pulls no image: builds the CPU image with buildah
# on a Debian base that debootstrap makes, runs the main job and the health check in it, and validates
# compose.yaml. Run it as root. It needs buildah, debootstrap and docker-compose.
# RUNNER may name a command to run the containers under, such as one that takes the network away.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
export BUILDAH_ISOLATION=chroot
buildah=(buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs)

for profile in "" demo cpu bridge; do
    docker-compose --profile "$profile" config --quiet
done

debootstrap --variant=minbase --include=python3,python3-venv bookworm "$work/base" >/dev/null
base=$("${buildah[@]}" from scratch)
"${buildah[@]}" add --quiet "$base" "$work/base" / >/dev/null
"${buildah[@]}" config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$base"
"${buildah[@]}" commit --quiet "$base" localhost/stand-in >/dev/null

# The host's certificates come along, for a package index behind a private authority.
"${buildah[@]}" build --quiet --pull-never --format docker --file docker/Dockerfile --target cpu \
    --build-arg BASE=localhost/stand-in --volume /etc/ssl/certs:/etc/ssl/certs:ro --tag localhost/nervelane:cpu .

container=$("${buildah[@]}" from --pull-never localhost/nervelane:cpu)
${RUNNER:-} "${buildah[@]}" run "$container" -- bash -ec '
    [ "$(id -u)" = 10001 ]
    ls "$NUMBA_CACHE_DIR"/*/*.nbi >/dev/null
    nervelane demo --seconds 5 | tee /tmp/demo
    grep -Eq "fist +fist +active" /tmp/demo
    if python /opt/healthcheck.py 2>/dev/null; then exit 1; fi
    nervelane serve &
    for attempt in $(seq 60); do python /opt/healthcheck.py 2>/dev/null && break; sleep 1; done
    python /opt/healthcheck.py
    kill $! && wait $!
    du -sh /opt/nervelane
'
echo "The CPU image works, and compose.yaml is valid."
