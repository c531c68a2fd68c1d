#!/bin/sh
# Builds the Linux archive: linux.sh VERSION, from the repository's root.
# `fyne package` is not used: it packs one program, and links it so that it
# cannot start without NVIDIA's library.
set -eu
go=${GO:-go}
name=tailroom-$1-linux-$($go env GOARCH)
bin=fyne-cross/bin/linux

rm -rf "$bin"
mkdir -p "$bin" fyne-cross/dist
$go build -ldflags "-s -w ${LDFLAGS:-}" -o "$bin/" ./app/cmd/tailroom ./app/cmd/tailroom-desktop
scripts/cuda-env.sh "$go" build -tags cuda -ldflags "-s -w ${LDFLAGS:-}" -o "$bin/" ./app/cmd/tailroom-cuda
fyne-cross/stage.sh "$bin" "fyne-cross/tmp/$name"
tar -C fyne-cross/tmp --owner=0 --group=0 -czf "fyne-cross/dist/$name.tar.gz" "$name"
echo "fyne-cross/dist/$name.tar.gz"
