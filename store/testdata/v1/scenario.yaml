model: llama-3.1-8b
gpu: h100
engine: vllm
max-num-batched-tokens: 512
max_num_seqs: 16
enable_prefix_caching: true
async_scheduling: false
watermark: 1%
prefill_floor: 64
kv_admission: estimate
load: 1.5
timeout: 30s
replicas: 2
router: least-loaded
prefill_replicas: 1
overhead: 2ms
profile: profile.json
slo: [e2e.p95=5s, throughput=10]
classes:
  - {name: chat, max_prompt: 511, reserved_seqs: 2, reserved_kv: 0.1, slo: [ttft.p99=500ms, itl.p99=30ms]}
  - {name: documents, priority: 1, admit_ttft: 20s, timeout: 5m, slo: [rejected=5%]}
