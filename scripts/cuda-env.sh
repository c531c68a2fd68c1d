#!/bin/sh
# Runs a command with the cgo flags that the GPU worker needs: a cuda.h of
# version 12 or 13, and a libcuda to link against. They are for the worker alone,
# because new cgo flags rebuild all the C in the window and the database.
set -eu

has_header() { grep -qs '^#define CUDA_VERSION 1[23][0-9][0-9][0-9]' "$1/cuda.h"; }

installed_headers() {
	for dir in "${CUDA_HOME:-/usr/local/cuda}/include" /usr/local/cuda-1[23]*/include /opt/cuda/include /usr/include \
		"${CONDA_PREFIX:-/opt/conda}/targets/x86_64-linux/include"; do
		has_header "$dir" && echo "$dir" && return
	done
	# PyTorch brings them too, in NVIDIA's runtime package or in Triton.
	packages=$(python3 -I -c 'import sysconfig; print(sysconfig.get_path("purelib"))' 2>/dev/null) || return 1
	for dir in "$packages/nvidia/cuda_runtime/include" "$packages/nvidia/cu13/include" "$packages/triton/backends/nvidia/include"; do
		has_header "$dir" && echo "$dir" && return
	done
	return 1
}

if ! include=$(installed_headers); then
	kit=$("$(dirname "$0")/cuda-kit.sh") || {
		echo "The GPU worker needs cuda.h. Install one of those, a CUDA 12 or 13 toolkit (and set CUDA_HOME), or PyTorch." >&2
		exit 1
	}
	include=$kit/targets/x86_64-linux/include
fi

driver=$(PATH=$PATH:/sbin ldconfig -p | sed -n 's/.*libcuda\.so\.1 (.*64.*) => //p' | head -n 1)
for library in "$include/../lib/stubs/libcuda.so" "$include/../lib64/stubs/libcuda.so" "$driver" ""; do
	[ -f "$library" ] && break
done
if [ -z "$library" ]; then
	kit=$("$(dirname "$0")/cuda-kit.sh")
	library=$kit/targets/x86_64-linux/lib/stubs/libcuda.so
fi
links=$PWD/build/cuda/link
mkdir -p "$links"
ln -sf "$library" "$links/libcuda.so"

# Binding is lazy because gorgonia.org/cu names functions that not every driver has.
export CGO_CFLAGS="-O2 '-I$PWD/app/cmd/tailroom-cuda/include' '-I$include' -Wno-deprecated-declarations"
export CGO_LDFLAGS="'-L$links' -Wl,-z,lazy"
exec "$@"
