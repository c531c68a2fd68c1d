#!/bin/sh
# Runs a command with the cgo flags that the GPU worker needs: a cuda.h of
# version 12, and a libcuda to link against. They are for the worker alone,
# because new cgo flags rebuild all the C in the window and the database.
set -eu

# gorgonia.org/cu does not build against the headers of CUDA 13.
is_cuda_12() { grep -qs '^#define CUDA_VERSION 12[0-9][0-9][0-9]' "$1/cuda.h"; }

installed_headers() {
	for dir in "${CUDA_HOME:-/usr/local/cuda}/include" /usr/local/cuda-12*/include /opt/cuda/include /usr/include \
		"${CONDA_PREFIX:-/opt/conda}/targets/x86_64-linux/include"; do
		is_cuda_12 "$dir" && echo "$dir" && return
	done
	# PyTorch brings them too, in NVIDIA's runtime package or in Triton.
	packages=$(python3 -I -c 'import sysconfig; print(sysconfig.get_path("purelib"))' 2>/dev/null) || return 1
	for dir in "$packages/nvidia/cuda_runtime/include" "$packages/triton/backends/nvidia/include"; do
		is_cuda_12 "$dir" && echo "$dir" && return
	done
	return 1
}

if ! include=$(installed_headers); then
	kit=$("$(dirname "$0")/cuda-kit.sh") || {
		echo "The GPU worker needs CUDA 12's cuda.h. Install one of those, or a CUDA 12 toolkit (and set CUDA_HOME)." >&2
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
export CUDA_INCLUDE="$include"
export CGO_CFLAGS="-O2 '-I$include' -Wno-deprecated-declarations" CGO_LDFLAGS="'-L$links' -Wl,-z,lazy"
exec "$@"
