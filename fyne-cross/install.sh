#!/bin/sh
# Copies the Tailroom beside this script under a prefix, or removes it from there.
# The programs in bin/ also run where they are.
#
#   ./install.sh [--remove] [PREFIX [DESTDIR]]
#
# PREFIX is ~/.local, or /usr/local for root. Stored runs are never touched.
set -eu

remove=false
if [ "${1:-}" = --remove ]; then
	remove=true
	shift
fi
default=$HOME/.local
[ "$(id -u)" != 0 ] || default=/usr/local
prefix=${1:-$default}
case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
target=${2:-}$prefix

if $remove; then
	cd "$target"
	rm -f bin/tailroom bin/tailroom-desktop bin/tailroom-cuda share/applications/tailroom.desktop \
		share/icons/hicolor/scalable/apps/tailroom.svg share/pixmaps/tailroom.png share/bash-completion/completions/tailroom \
		share/zsh/site-functions/_tailroom share/fish/vendor_completions.d/tailroom.fish
	rm -rf share/doc/tailroom
	echo "Removed Tailroom from $target."
	exit
fi

here=$(dirname "$0")
mkdir -p "$target"
cp -Rf "$here/bin" "$here/share" "$target/"
# A desktop does not always have the prefix on its PATH.
{
	grep -v '^Exec=' "$here/share/applications/tailroom.desktop"
	printf 'Exec="%s/bin/tailroom-desktop" %%f\n' "$prefix"
} >"$target/share/applications/tailroom.desktop"

echo "Installed Tailroom in $target."
case :$PATH: in *:"$prefix/bin":*) ;; *) echo "Add $prefix/bin to your PATH to run tailroom from a terminal." ;; esac
