package planfile

import (
	"context"
	"errors"
	"maps"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// remoteTable decodes one whose location is written as a lake's is, or that is
// nothing but a path or a URL.
func (d *decoder) remoteTable(e entry, table *schema.RemoteTable) {
	keys := struct {
		Location entry  `yaml:"location"`
		Files    string `yaml:"files"`
	}{}
	if e.value.Kind == yaml.ScalarNode && !isUnset(e.value) {
		keys.Location = e
	} else {
		d.assign(d.mapping(e), fieldsOf(reflect.ValueOf(&keys).Elem()))
	}
	if table.Files = keys.Files; keys.Location.value == nil {
		return
	}
	l := locateLeniently(d, keys.Location, d.stores)
	if l == nil || l.open == nil || len(l.unset) > 0 {
		table.Location = "unset://" + d.where()
	} else {
		table.Location = l.url
	}
	if other := d.remotes[table.Location]; other != nil && l != nil && !reflect.DeepEqual(other.options, l.options) {
		d.addf(e.line, "%.64s has the URL of line %d with other credentials; give both the same", e.key, other.line)
	}
	d.remotes[table.Location] = l
}

// storesAndPaths adds paths, which package storage opens by itself.
func storesAndPaths(openers map[string]Opener[storage.Store]) map[string]Opener[storage.Store] {
	stores := map[string]Opener[storage.Store]{PathScheme: NewOpener[storage.Store, struct{}](nil)}
	maps.Copy(stores, openers)
	return stores
}

// openRemote is the plan's OpenStore.
func (p *Plan) openRemote(ctx context.Context, url string) (storage.Store, error) {
	l := p.remotes[url]
	if l == nil {
		return nil, errors.New("the plan file names no such location")
	}
	if err := l.unset.err(p.file); err != nil {
		return nil, err
	}
	return l.open(ctx, l.url)
}
