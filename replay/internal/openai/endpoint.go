package openai

import (
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
)

// Endpoint is where a server's API and metrics are.
type Endpoint struct {
	Chat bool // chat completions, not plain ones

	host      string
	api, root string
}

// ParseEndpoint takes a server's address, its API's base such as http://host/v1,
// or a completions path. A path that names one of the two APIs sets Chat.
func ParseEndpoint(address string) (Endpoint, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return Endpoint{}, errors.New("url: write it as http://HOST:PORT or https://HOST")
	}
	path, chat := strings.CutSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/chat/completions")
	path, plain := strings.CutSuffix(path, "/completions")
	segments := strings.Split(path, "/")
	version := slices.IndexFunc(segments, func(s string) bool { return len(s) > 1 && s[0] == 'v' && s[1] >= '0' && s[1] <= '9' })
	origin := u.Scheme + "://" + u.Host
	e := Endpoint{Chat: chat, host: u.Hostname(), api: origin + path, root: origin + path}
	switch {
	case version >= 0:
		e.root = origin + strings.Join(segments[:version], "/")
	case !chat && !plain:
		e.api += "/v1"
	}
	return e, nil
}

// URL is where requests go.
func (e Endpoint) URL() string {
	if e.Chat {
		return e.api + "/chat/completions"
	}
	return e.api + "/completions"
}

// Encrypted reports whether the connection uses TLS.
func (e Endpoint) Encrypted() bool { return strings.HasPrefix(e.api, "https:") }

// Local reports whether the address is this machine's loopback. It looks no name up.
func (e Endpoint) Local() bool {
	ip := net.ParseIP(e.host)
	return strings.EqualFold(e.host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}
