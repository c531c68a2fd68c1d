# Both targets read the public measurements; docs/accuracy.md says where they go.

.PHONY: accuracy fit

accuracy: ## Print how far predictions are from real GPUs' measurements
	$(GO) test ./planner/calibrate -count=1 -v -run '^TestAccuracy' -report

fit: ## Fit the step-time model's constants again; WITHOUT=RUN leaves a measured run out
	$(GO) test ./planner/internal/groundtruth -count=1 -v -timeout 1h -run '^TestFitConstants$$' -fit -without '$(WITHOUT)'
