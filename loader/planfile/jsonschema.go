package planfile

import (
	"encoding"
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"
	"time"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/notify"
	"github.com/lakelift/lakelift/loader/scheduler"
	"github.com/lakelift/lakelift/schema"
)

// JSONSchema describes the plans that r reads, for editors. It knows every key
// and the form of its value. Only [Reader.Read] checks what the values say.
func (r Reader) JSONSchema() ([]byte, error) {
	forms := forms{}
	destination := fieldsOf(reflect.ValueOf(new(notify.Destination)).Elem())
	root := forms.object(fieldsOf(reflect.ValueOf(new(document)).Elem()))
	maps.Copy(root.Properties, map[string]*form{
		"lake":          forms.location(optionsOf(r.Stores)),
		"catalog":       forms.location(optionsOf(r.Catalogs)),
		"engine":        forms.location(optionsOf(r.Engines)),
		"engines":       mappingOf(forms.location(optionsOf(r.Engines))),
		"sources":       mappingOf(forms.location(optionsOf(r.Sources))),
		"notifications": mappingOf(forms.location(append(optionsOf(r.Senders), destination...))),
		"jobs":          forms.of(reflect.TypeFor[loader.JobOptions]()),
		"schedules":     mappingOf(forms.of(reflect.TypeFor[scheduler.Schedule]())),
	})
	remote := forms.object(nil)
	remote.Type = append(remote.Type, "string")
	remote.Properties["location"], remote.Properties["files"] = root.Properties["lake"], text()
	forms[nameOf(reflect.TypeFor[schema.RemoteTable]())] = remote

	root.Dialect, root.Title, root.Required, root.Definitions = "http://json-schema.org/draft-07/schema#", "Lakelift plan", []string{"lake"}, forms
	return json.MarshalIndent(root, "", "  ")
}

// form is a JSON Schema.
type form struct {
	Dialect     string           `json:"$schema,omitempty"`
	Title       string           `json:"title,omitempty"`
	Ref         string           `json:"$ref,omitempty"`
	Type        []string         `json:"type,omitempty"`
	Required    []string         `json:"required,omitempty"`
	Properties  map[string]*form `json:"properties,omitempty"`
	Others      *form            `json:"additionalProperties,omitempty"`
	Items       *form            `json:"items,omitempty"`
	AnyOf       []*form          `json:"anyOf,omitempty"`
	Not         *form            `json:"not,omitempty"`
	Definitions forms            `json:"definitions,omitempty"`
}

// forms holds those of structs, by name.
type forms map[string]*form

func nameOf(t reflect.Type) string { return path.Base(t.PkgPath()) + "." + t.Name() }

// text is any single value, since the decoder takes 007 for the text it is.
func text() *form { return &form{Type: []string{"string", "number", "boolean", "null"}} }

func mappingOf(value *form) *form { return &form{Type: []string{"object", "null"}, Others: value} }

// of mirrors [decoder.decode]. Any value may be a string, to hold a ${VARIABLE}.
func (all forms) of(t reflect.Type) *form {
	switch {
	case t == reflect.TypeFor[entry]():
		return new(form)
	case t == reflect.TypeFor[time.Duration]():
		return &form{Type: []string{"string", "null"}}
	case t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return text()
	}
	switch t.Kind() {
	case reflect.Pointer:
		return all.of(t.Elem())
	case reflect.Struct:
		all.define(t)
		return &form{Ref: "#/definitions/" + nameOf(t)}
	case reflect.Map:
		return mappingOf(all.of(t.Elem()))
	case reflect.Slice:
		if isNamed(t.Elem()) {
			return mappingOf(all.of(t.Elem()))
		}
		return oneOrMore(all.of(t.Elem()))
	case reflect.Bool:
		return &form{Type: []string{"boolean", "string", "null"}}
	default:
		return &form{Type: []string{"number", "string", "null"}}
	}
}

func oneOrMore(item *form) *form {
	if item.Ref != "" {
		return &form{AnyOf: []*form{item, {Type: []string{"array"}, Items: item}}}
	}
	return &form{Type: append(slices.Clone(item.Type), "array"), Items: item}
}

func (all forms) define(t reflect.Type) {
	if all[nameOf(t)] != nil {
		return
	}
	all[nameOf(t)] = new(form) // a type may hold itself
	v := reflect.New(t).Elem()
	fields := fieldsOf(v)
	if t == reflect.TypeFor[schema.Table]() {
		fields = append(fields, fieldsOf(reflect.ValueOf(new(schema.Dataset)).Elem())...)
	}
	f := all.object(fields)
	if mainKey(v) != "" {
		f.Type = append(f.Type, "string")
	}
	if cursors := f.Properties["cursors"]; cursors != nil {
		f.Properties["cursor"] = cursors
	}
	all[nameOf(t)] = f
}

func (all forms) object(fields []field) *form {
	f := &form{Type: []string{"object", "null"}, Properties: map[string]*form{}, Others: &form{Not: new(form)}}
	for _, field := range fields {
		f.Properties[field.key] = all.of(field.value.Type())
	}
	return f
}

// location is a URL, alone or with the options of any of its kind.
func (all forms) location(options []field) *form {
	f := all.object(options)
	f.Type, f.Required, f.Properties["url"] = []string{"string", "object"}, []string{"url"}, text()
	return f
}

func optionsOf[T any](openers map[string]Opener[T]) (options []field) {
	for _, scheme := range slices.Sorted(maps.Keys(openers)) {
		fields, _ := openers[scheme].bind()
		options = append(options, fields...)
	}
	return options
}
