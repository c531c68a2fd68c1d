package scenario

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestAModelSavedAsUTF16(t *testing.T) {
	const config = `{"model_type": "llama", "hidden_size": 2048, "intermediate_size": 8192, "num_attention_heads": 32,
		"num_hidden_layers": 16, "vocab_size": 32000, "max_position_embeddings": 8192}`
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		dir := t.TempDir()
		data, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes([]byte(config))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, "config.json"), data, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		var s Scenario
		if err := s.Apply("scenario", dir, []byte("model: config.json")); err != nil || s.Model.Data != config {
			t.Errorf("read %q, with the error %v", s.Model.Data, err)
		}
	}
}
