package schema_test

import (
	"strings"
	"testing"

	"github.com/lakelift/lakelift/schema"
)

func TestMistakenAPIOptionsAreNamed(t *testing.T) {
	for want, options := range map[string]schema.APIOptions{
		"set only one of":          {NextLink: "next", PageParam: "page"},
		"single_page cannot":       {SinglePage: true, OffsetParam: "offset"},
		"go together":              {PageCursor: "meta.next"},
		"since_format needs":       {SinceFormat: schema.UnixSeconds},
		"since_format must be":     {SinceParam: "since", SinceFormat: "yyyy-MM-dd"},
		"the parameter that pages": {SinceParam: "from", OffsetParam: "from"},
		"params has an empty name": {Params: map[string]string{"": "1"}},
	} {
		dataset := schema.Dataset{Source: "api", Endpoint: "items", Cursor: "at", API: options}
		err := schema.Validate(schema.Schema{Name: "s", Tables: []schema.Table{{Name: "t", Key: []string{"id"}, Datasets: []schema.Dataset{dataset}}}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
