package result

// ServerFigures are what a replay against a real server knows of the measurement itself.
type ServerFigures struct {
	Model    string      `json:"model"`       // the name that requests carried, or empty
	SendLag  Percentiles `json:"send_lag_ms"` // from a request's arrival to its sending; it is part of the TTFT
	MostOpen int         `json:"most_open"`   // streams at once

	// OwnTTFT is the TTFT on the server's clock, queue included, if it reports one.
	OwnTTFT *Percentiles `json:"own_ttft_ms,omitempty"`

	// NoMetrics says why the run has no Scrapes, and NoTelemetry why it has no Telemetry.
	NoMetrics   string `json:"no_metrics,omitempty"`
	NoTelemetry string `json:"no_telemetry,omitempty"`
}
