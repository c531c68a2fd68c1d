// Package hub finds the config files of a Hugging Face model on this machine,
// and downloads them when asked to. It never fetches weights.
package hub

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tailroom/internal/lazy"
)

// Config is the name of a model's config file.
const Config = "config.json"

// Sidecars lists the quantisation files that may lie beside a config.json.
func Sidecars() []string {
	return []string{"hf_quant_config.json", "quantize_config.json", "quant_config.json", "quantization_config.json"}
}

// idForm is slow to compile, and most commands are given no id.
var idForm = lazy.Regexp(`^\w[\w.-]{0,95}/\w[\w.-]{0,95}$`)

// IsID reports whether a name has the form of a model's id, such as Qwen/Qwen3-8B, and not that of a file's path.
func IsID(name string) bool {
	isFile := slices.Contains([]string{".json", ".gguf", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name)))
	isID := strings.Contains(name, "/") && idForm().MatchString(name)
	return isID && !isFile && !strings.Contains(name, "--") && !strings.Contains(name, "..")
}

const folderPrefix = "models--"

func folderName(id string) string { return folderPrefix + strings.ReplaceAll(id, "/", "--") }

// IDOf returns the id that a name gives: the name itself, the page of a model, or
// a folder in a Hugging Face cache, which may be another machine's.
func IDOf(name string) (string, bool) {
	id := strings.TrimRight(name, "/")
	for _, prefix := range []string{"https://huggingface.co/", "hf://"} {
		id = strings.TrimPrefix(id, prefix)
	}
	if _, rest, cached := strings.Cut(id, folderPrefix); cached {
		folder, _, _ := strings.Cut(filepath.ToSlash(rest), "/")
		id = strings.Replace(folder, "--", "/", 1)
	}
	return id, IsID(id)
}

// Find returns the folder on this machine that holds an id's config.json: an
// earlier download, or else the main revision in the Hugging Face cache.
func Find(id string) (string, bool) {
	if !IsID(id) {
		return "", false
	}
	if own, err := downloadFolder(id); err == nil && hasConfig(own) {
		return own, true
	}
	return Snapshot(filepath.Join(sharedCache(), folderName(id)))
}

// Snapshot returns the revision that a model's folder in the Hugging Face cache stands
// for: main, or the only one there is. Of several others it takes none, since they may differ.
func Snapshot(folder string) (string, bool) {
	var revision string
	if ref, err := os.ReadFile(filepath.Join(folder, "refs", "main")); err == nil {
		revision = filepath.Base(strings.TrimSpace(string(ref)))
	} else if entries, _ := os.ReadDir(filepath.Join(folder, "snapshots")); len(entries) == 1 {
		revision = entries[0].Name()
	}
	snapshot := filepath.Join(folder, "snapshots", revision)
	return snapshot, hasConfig(snapshot)
}

func hasConfig(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, Config))
	return err == nil
}

// sharedCache follows huggingface_hub's variables.
func sharedCache() string {
	home, _ := os.UserHomeDir()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	hfHome := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cache, "huggingface"))
	return cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(hfHome, "hub"))
}

func downloadFolder(id string) (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "tailroom", folderName(strings.ToLower(id))), err
}
