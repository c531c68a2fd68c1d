#!/bin/sh
# Fails if an exported Go name of a released commit has gone or changed incompatibly in the working tree.
# Packages under an internal/ folder are not compared. Usage: scripts/check-api.sh COMMIT
set -eu
cd "$(dirname "$0")/.."

released=${1:?name the released commit}
go=${GO:-go}
version=v0.0.0-20261211212107-2c960c75c82f
tools=${XDG_CACHE_HOME:-$HOME/.cache}/tailroom/apidiff-$version-$("$go" env GOVERSION)

git cat-file -e "$released^{commit}" 2>/dev/null || {
	echo "This checkout lacks the released commit $released. In a shallow clone, run 'git fetch --unshallow'." >&2
	exit 1
}
test -x "$tools/apidiff" || GOBIN=$tools "$go" install "golang.org/x/exp/cmd/apidiff@$version"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git archive --prefix=source/ "$released" | tar -x -C "$work"
(cd "$work/source" && "$tools/apidiff" -m -w "$work/released" tailroom)

# apidiff exits with 0 whatever it finds, and names each internal package that it skips.
"$tools/apidiff" -m -incompatible "$work/released" tailroom >"$work/breaks" 2>"$work/log" || {
	cat "$work/log" >&2
	exit 1
}
if [ -s "$work/breaks" ]; then
	echo "These changes break programs that were written against $released:" >&2
	cat "$work/breaks" >&2
	exit 1
fi
echo "Every exported name of $released still works."
