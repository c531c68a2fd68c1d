package steptime

// constants hold for every GPU and model. Times are in nanoseconds, and a
// share is of the datasheet's figure. docs/accuracy.md says what they were
// fitted to, and `make fit` fits them again.
type constants struct {
	frontEnd float64 // from a request's arrival to the scheduler, and from its token back

	hostStep, hostSeq, hostToken float64 // scheduling, preparing inputs and handling outputs
	launchLayer                  float64 // launching one layer outside a full CUDA graph, as steps with prefill do

	kernelStep   float64 // the GPU's fixed work in a step: embedding, sampling, copies
	kernelLayer  float64 // starting and draining one layer's kernels
	kernelNarrow float64 // more when the layer's weights are quantised
	kernelExpert float64 // more when it routes to experts

	weightShare float64 // of bandwidth, reading weights
	kvShare     float64 // of bandwidth, reading KV

	// A GPU sustains 1 / (matrixBase + matrixPower × TFLOPS per watt) of its peak:
	// the denser the arithmetic for its power limit, the more its clock drops.
	matrixBase, matrixPower float64
	narrowShare             float64 // of that, with quantised weights
	attentionShare          float64 // of that, in attention
	knee                    float64 // see overlap

	hiddenPasses float64 // how often a layer's norms and residuals move each hidden value
	logitBytes   float64 // traffic of the sampler for each logit
	queryRows    float64 // the tile of queries that a lone query pays for in a prefill kernel

	expertReadShare, expertMatrixShare float64 // of the dense figures, in expert kernels
	expertSkew                         float64 // see touched

	nvlinkShare, nvlinkLatency float64 // of an all-reduce; the latency is for each doubling of the GPUs
	pcieShare, pcieLatency     float64
}

func general() constants {
	return constants{
		frontEnd:          2e6,
		hostStep:          500e3,
		hostSeq:           15e3,
		hostToken:         200,
		launchLayer:       250e3,
		kernelStep:        200e3,
		kernelLayer:       25e3,
		kernelNarrow:      15e3,
		kernelExpert:      25e3,
		weightShare:       0.9,
		kvShare:           0.9,
		matrixBase:        1,
		matrixPower:       0.27,
		narrowShare:       0.9,
		attentionShare:    0.8,
		knee:              0.3,
		hiddenPasses:      10,
		logitBytes:        30,
		queryRows:         128,
		expertReadShare:   0.9,
		expertMatrixShare: 0.6,
		expertSkew:        1,
		nvlinkShare:       0.68,
		nvlinkLatency:     5e3,
		pcieShare:         0.32,
		pcieLatency:       12e3,
	}
}
