package openai

import "testing"

func TestParseEndpoint(t *testing.T) {
	for address, want := range map[string]struct {
		url, root string
		local     bool
	}{
		"http://localhost:8000":                       {"http://localhost:8000/v1/completions", "http://localhost:8000", true},
		"http://127.0.0.1:8000/v1/":                   {"http://127.0.0.1:8000/v1/completions", "http://127.0.0.1:8000", true},
		"http://[::1]:8000/v1/completions":            {"http://[::1]:8000/v1/completions", "http://[::1]:8000", true},
		"https://llm.example/vllm":                    {"https://llm.example/vllm/v1/completions", "https://llm.example/vllm", false},
		"https://llm.example/a/v1/chat/completions":   {"https://llm.example/a/v1/chat/completions", "https://llm.example/a", false},
		"https://llm.example/v1beta/openai":           {"https://llm.example/v1beta/openai/completions", "https://llm.example", false},
		"https://llm.example/openai/chat/completions": {"https://llm.example/openai/chat/completions", "https://llm.example/openai", false},
	} {
		e, err := ParseEndpoint(address)
		if err != nil || e.URL() != want.url || e.root != want.root || e.Local() != want.local {
			t.Errorf("%s: %s, %+v, %v", address, e.URL(), e, err)
		}
	}
}
