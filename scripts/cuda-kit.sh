#!/bin/sh
# Installs CUDA's headers and compiler (300 MB, no driver needed) from
# conda-forge into the user's cache, unless they are there, and prints the folder.
# The compiler is pinned because the committed PTX must be exactly what it gives.
set -eu

kit=${CUDA_KIT:-${XDG_CACHE_HOME:-$HOME/.cache}/tailroom/cuda-12.8.93}
if [ ! -x "$kit/bin/ptxas" ]; then
	installer=$(command -v micromamba || command -v mamba || command -v conda) || {
		echo "CUDA's headers and compiler are installed with micromamba, mamba or conda, and none is on the PATH." >&2
		exit 1
	}
	echo "Installing CUDA 12.8's headers and compiler into $kit" >&2
	"$installer" create -y -q -p "$kit" --override-channels -c conda-forge cuda-version=12.8 \
		cuda-nvcc-tools=12.8.93 cuda-nvcc-dev_linux-64 cuda-cudart-dev_linux-64 cuda-driver-dev_linux-64 >&2
fi
echo "$kit"
