#!/bin/sh
# cuda-ptx.sh write: compiles the kernels to the committed PTX.
# cuda-ptx.sh check: fails unless that file is what the source gives, and
# assembles for each supported architecture with every value in registers.
set -eu

kit=$("$(dirname "$0")/cuda-kit.sh")
kernels=engine/cuda/internal/kernels
out=build/cuda
mkdir -p $out

"$kit/bin/nvcc" -I"$kit/targets/x86_64-linux/include" -std=c++17 -arch=compute_80 -Werror all-warnings \
	-ptx $kernels/kernels.cu -o $out/nvcc.ptx
# A driver refuses PTX newer than itself. Version 8.0 is that of CUDA 12.0, and
# ptxas checks below that nothing later is used.
sed 's/^\.version .*/.version 8.0/' $out/nvcc.ptx >$out/kernels.ptx

if [ "$1" = write ]; then
	cp $out/kernels.ptx $kernels/kernels.ptx
elif ! cmp -s $out/kernels.ptx $kernels/kernels.ptx; then
	echo "$kernels/kernels.ptx is not what its source gives; run make ptx." >&2
	exit 1
fi

for arch in sm_80 sm_89 sm_90 sm_120; do
	"$kit/bin/ptxas" -arch=$arch --warn-on-spills --warn-on-local-memory-usage --warning-as-error \
		$kernels/kernels.ptx -o $out/$arch.cubin
	echo "$arch: no spills"
done
