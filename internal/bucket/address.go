package bucket

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// address is a bucket's URL, taken apart.
type address struct {
	scheme, name string
	prefix       string // empty, or ends in a slash
	params       url.Values
}

// parseAddress never quotes rawURL in an error, since a mistaken one may hold a secret.
func parseAddress(rawURL string) (address, error) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Host == "" && u.User == nil {
		return address{}, errors.New("a bucket's URL must look like s3://name/prefix, gs://name/prefix or azblob://container/prefix")
	}
	if strings.Contains(u.Host, ":") || u.User != nil {
		return address{}, errors.New("a bucket's URL names only the bucket; give keys as credentials, and a server as ?endpoint=")
	}
	params, err := url.ParseQuery(u.RawQuery)
	if err != nil || u.Fragment != "" {
		return address{}, errors.New("a bucket's URL must spell # as %23, ; as %3B and % as %25")
	}
	a := address{scheme: u.Scheme, name: u.Host, prefix: strings.Trim(u.Path, "/"), params: params}
	if a.prefix != "" {
		a.prefix += "/"
	}
	return a, nil
}

func (a address) String() string {
	return strings.TrimSuffix(a.scheme+"://"+a.name+"/"+a.prefix, "/")
}

// allow refuses any parameter but the named ones.
func (a address) allow(names ...string) error {
	for _, name := range slices.Sorted(maps.Keys(a.params)) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("unknown parameter %q; there are %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

func (a address) flag(name string) (bool, error) {
	if !a.params.Has(name) {
		return false, nil
	}
	on, err := strconv.ParseBool(a.params.Get(name))
	if err != nil {
		return false, fmt.Errorf("%s must be true or false", name)
	}
	return on, nil
}

// endpoint returns the server that the URL names, with no final slash, or "".
func (a address) endpoint() (string, error) {
	endpoint := a.params.Get("endpoint")
	if endpoint == "" {
		return "", nil
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return "", errors.New("endpoint must look like https://host:port, with no credentials in it")
	}
	return strings.TrimSuffix(endpoint, "/"), nil
}
