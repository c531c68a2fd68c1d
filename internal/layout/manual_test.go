package layout

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tailroom/internal/shareddata"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingText = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// manual returns the text of the README and of every page, without code blocks, by path.
func manual(t *testing.T, root fs.FS) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		names, err := fs.Glob(root, pattern)
		if err != nil || len(names) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, name := range names {
			text, err := fs.ReadFile(root, name)
			if err != nil {
				t.Fatal(err)
			}
			pages[name] = codeBlock.ReplaceAllString(string(text), "")
		}
	}
	return pages
}

// hasHeading follows GitHub's rule for making a heading into an anchor.
func hasHeading(page, anchor string) bool {
	return slices.ContainsFunc(headingText.FindAllStringSubmatch(page, -1), func(heading []string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor
	})
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	root := os.DirFS(shareddata.ModuleRoot(t))
	pages := manual(t, root)
	for name, page := range pages {
		for _, link := range linkTarget.FindAllStringSubmatch(page, -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(root, target); err != nil {
				t.Errorf("%s links to %s: %v", name, link[1], err)
			} else if anchor != "" && !hasHeading(pages[target], anchor) {
				t.Errorf("%s links to %s, which has no such heading", name, link[1])
			}
		}
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	pages := manual(t, os.DirFS(shareddata.ModuleRoot(t)))
	for name := range pages {
		if name != "README.md" && !strings.Contains(pages["README.md"], "("+name+")") {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}
