package planfile

import (
	"context"
	"reflect"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/schema"
)

// locateEngines returns the engines by name. The plan's own has none.
func (r Reader) locateEngines(d *decoder, doc document) map[string]*location[connector.Engine] {
	located := map[string]*location[connector.Engine]{}
	if e := doc.Engine; e.value != nil && e.value.Value != schema.EmbeddedEngine {
		located[""] = locateLeniently(d, e, r.Engines)
	}
	if doc.Engines.value != nil {
		for _, e := range d.mapping(doc.Engines) {
			if e.key == schema.EmbeddedEngine || e.key == "" {
				d.addf(e.line, "no engine can be named %q", e.key)
			}
			located[e.key] = locateLeniently(d, e, r.Engines)
		}
	}
	return located
}

func (p *Plan) openEngines(ctx context.Context, refusals problems) {
	p.Clusters = map[string]connector.Engine{}
	for name, l := range p.engines {
		var engine connector.Engine = unusableEngine{l.unset.err(p.file)}
		if len(l.unset) == 0 {
			engine = openInto(ctx, p, l, refusals)
		}
		if name == "" {
			p.Cluster = engine
		} else {
			p.Clusters[name] = engine
		}
	}
}

// unusableEngine stands for one that lacks an environment variable; see [Reader.Lenient].
type unusableEngine struct{ err error }

func (e unusableEngine) Inspect(context.Context, connector.Query) (connector.Needs, error) {
	return connector.Needs{}, e.err
}

func (e unusableEngine) Describe(context.Context, connector.Query) (connector.Shape, error) {
	return connector.Shape{}, e.err
}

func (e unusableEngine) Run(context.Context, connector.Query, connector.Output) (connector.Result, error) {
	return connector.Result{}, e.err
}

func (e unusableEngine) RunProgram(context.Context, schema.Program, []connector.Input, map[string]string, connector.Output) (connector.Result, error) {
	return connector.Result{}, e.err
}

// program decodes one, whose file is relative to the plan's.
func (d *decoder) program(e entry, p *schema.Program) {
	if d.assign(d.mapping(e), fieldsOf(reflect.ValueOf(p).Elem())); p.File != "" {
		p.File = absolute(p.File, d.dir)
	}
}
