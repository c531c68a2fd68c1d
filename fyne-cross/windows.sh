#!/bin/sh
# Cross-builds the Windows zip: windows.sh VERSION, from the repository's root.
set -eu
go=${GO:-go}
name=tailroom-$1-windows-amd64-untested
tree=fyne-cross/tmp/$name

for tool in x86_64-w64-mingw32-gcc zip; do
	command -v $tool >/dev/null || { echo "This needs $tool. On Debian: apt-get install gcc-mingw-w64-x86-64-win32 zip" >&2; exit 1; }
done
rm -rf "$tree" "fyne-cross/dist/$name.zip"
mkdir -p "$tree" fyne-cross/dist
export GOOS=windows GOARCH=amd64 CGO_ENABLED=1 CC=x86_64-w64-mingw32-gcc
$go build -ldflags "-s -w ${LDFLAGS:-}" -o "$tree/" ./app/cmd/tailroom
$go build -ldflags "-s -w -H windowsgui ${LDFLAGS:-}" -o "$tree/" ./app/cmd/tailroom-desktop
cp -R README.md LICENSE docs "$tree/"
printf 'This build was cross-compiled on Linux and has not been run on Windows.\r\nIt has no GPU engine.\r\n' >"$tree/UNTESTED.txt"
(cd fyne-cross/tmp && zip -qr "../dist/$name.zip" "$name")
echo "fyne-cross/dist/$name.zip"
