#!/bin/sh
# Installs the system packages that are missing for one job, saying what it does.
#
#   scripts/setup.sh build   a C compiler, and the X11 and OpenGL headers
#   scripts/setup.sh test    those, and a virtual display with tools to drive it
#
# It uses apt where there is one. Elsewhere it names what to install.
set -eu

job=${1:-build}
case $job in build | test) ;; *) echo "usage: $0 build|test" >&2; exit 2 ;; esac

has() { command -v "$1" >/dev/null 2>&1; }

case $(uname -s) in
Linux) ;;
Darwin)
	has cc && exit 0
	echo "Tailroom needs a C compiler. Install one with: xcode-select --install" >&2
	exit 1
	;;
*)
	has gcc || has cc || { echo "Tailroom needs a C compiler, such as MSYS2's mingw-w64 gcc." >&2; exit 1; }
	exit 0
	;;
esac

missing=
need() { missing="$missing $*"; }
library() { { has pkg-config && pkg-config --exists "$1"; } || need "$2"; }
exists() { for path; do [ -e "$path" ] && return 0; done; return 1; }

printf '#include <stdlib.h>\n' | "${CC:-gcc}" -E - >/dev/null 2>&1 || need gcc libc6-dev
has pkg-config || need pkg-config
library gl libgl1-mesa-dev
library x11 libx11-dev
library xcursor libxcursor-dev
library xrandr libxrandr-dev
library xinerama libxinerama-dev
library xi libxi-dev
library xxf86vm libxxf86vm-dev
if [ "$job" = test ]; then
	has Xvfb || need xvfb
	has xdotool || need xdotool
	has import || need imagemagick
	exists /usr/lib/*/dri/swrast_dri.so /usr/lib*/dri/swrast_dri.so || need libgl1-mesa-dri
fi
[ -n "$missing" ] || exit 0

if ! has apt-get; then
	cat >&2 <<END
Tailroom needs what Debian calls:$missing
Install the same from your system's packages, then run make again. For example:
  Fedora  dnf install gcc pkgconf mesa-libGL-devel libX11-devel libXcursor-devel libXrandr-devel libXinerama-devel libXi-devel libXxf86vm-devel
          and for the tests: xorg-x11-server-Xvfb xdotool ImageMagick mesa-dri-drivers
  Arch    pacman -S gcc pkgconf mesa libx11 libxcursor libxrandr libxinerama libxi libxxf86vm
          and for the tests: xorg-server-xvfb xdotool imagemagick
END
	exit 1
fi

as_root=
if [ "$(id -u)" != 0 ]; then
	has sudo || { echo "Tailroom needs packages that only root can install. As root, run: apt-get install$missing" >&2; exit 1; }
	as_root=sudo
fi
echo "Installing the system packages that Tailroom needs${as_root:+, with sudo}:$missing"
$as_root apt-get update -qq || echo "The package lists could not be updated; trying with those at hand." >&2
# shellcheck disable=SC2086 # one word for each package
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
