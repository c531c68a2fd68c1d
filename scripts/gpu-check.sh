#!/bin/sh
# Tests Tailroom's GPU engine on this machine's card, in about three minutes. It
# needs the NVIDIA driver and cuBLAS, stores nothing and changes no settings.
# Arguments go to `tailroom gpus --check`: on a small card, --model llama-3.2-1b.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
recording=$here/h100-llama-2-7b
export TAILROOM_CUDA_WORKER="$here/tailroom-cuda"

echo "== Cards"
"$here/tailroom" gpus

printf '\n== Numerics and speed\n'
"$here/tailroom" gpus --check "$@"

printf '\n== Against real vLLM: the TTFT and TPOT medians should be within 15%%\n'
if [ ! -d "$recording" ]; then
	echo "Skipped: this folder was built without the recording of vLLM."
elif ! "$here/tailroom" gpus | grep -q 'can run on the .*H100'; then
	echo "Skipped: the recording is of an H100, and this card is not one."
else
	"$here/tailroom" validate "$recording/trace.jsonl" --scenario "$recording/scenario.json" --executor cuda
fi
