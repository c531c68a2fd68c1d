#!/bin/sh
# Lays built programs out as an installation: stage.sh BIN_DIR TREE
set -eu
bin=$1 tree=$2
here=$(dirname "$0")

rm -rf "$tree"
mkdir -p "$tree/bin"
for program in tailroom tailroom-desktop; do
	cp "$bin/$program" "$tree/bin/"
done
[ ! -x "$bin/tailroom-cuda" ] || cp "$bin/tailroom-cuda" "$tree/bin/"

share=$tree/share
mkdir -p "$share/applications" "$share/icons/hicolor/scalable/apps" "$share/pixmaps" "$share/doc/tailroom" \
	"$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
cp "$here/tailroom.desktop" "$share/applications/"
cp "$here/../assets/icon/tailroom.svg" "$share/icons/hicolor/scalable/apps/"
cp "$here/../assets/icon/tailroom.png" "$share/pixmaps/"
cp -R "$here/../README.md" "$here/../LICENSE" "$here/../docs" "$share/doc/tailroom/"
"$bin/tailroom" completion bash >"$share/bash-completion/completions/tailroom"
"$bin/tailroom" completion zsh >"$share/zsh/site-functions/_tailroom"
"$bin/tailroom" completion fish >"$share/fish/vendor_completions.d/tailroom.fish"
cp "$here/install.sh" "$tree/"
