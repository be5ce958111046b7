package jsonfile

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/lakelift/lakelift/internal/fileformat"
)

// maxStructFields is the most keys that the objects at one place may have
// between them and still be a struct. With more, the keys are data, such as ids.
const maxStructFields = 1000

var errSampled = errors.New("the sample is complete")

// survey gathers the evidence of a piece's records.
type survey struct {
	scanner *scanner
	limit   int64
	twins   map[string]string
	row     place
	objects int64 // seen so far, at any depth
	places  int
	records int64
}

// place is where values stand in a record: a field, or the elements of a list.
type place struct {
	evidence *fileformat.Evidence
	keys     keys[place]
	fields   map[*fileformat.Evidence]*place
	element  *place
	asText   bool // no struct can hold its objects

	object int64 // the last one that had this field
	keyAt  int32 // and its key's token there
}

func newSurvey(s *scanner, row *fileformat.Evidence, limit int64) *survey {
	return &survey{scanner: s, limit: limit, twins: twinNames(s.opts.Rename), row: place{evidence: row}}
}

func (*survey) direct(bool) (bool, error) { return false, nil }

func (v *survey) reject(fileformat.Malformed) error { return v.sampled() }

func (v *survey) record(t *tape, _ int64) error {
	if err := v.sampled(); err != nil {
		return err
	}
	v.records++
	v.members(t, 0, &v.row)
	if limit := v.scanner.opts.MaxColumns; v.places > limit {
		return v.scanner.errorAt(0, fileformat.TooManyColumns(limit))
	}
	return nil
}

// noteWrapper remarks on a file whose only record holds a list of objects.
func (v *survey) noteWrapper() {
	if v.records != 1 || v.scanner.opts.RecordsAt != "" {
		return
	}
	for _, field := range v.row.evidence.Fields() {
		if p := v.row.fields[field]; p != nil && p.element != nil && len(p.element.fields) > 0 {
			v.row.evidence.Notes = []string{fmt.Sprintf("it is one record; for a row of each object in its list, set `records_at: %s`", field.Name)}
			return
		}
	}
}

func (v *survey) sampled() error {
	if v.limit > 0 && v.scanner.offset() > v.limit && v.objects > 0 {
		return errSampled
	}
	return nil
}

func (v *survey) value(t *tape, at int32, p *place) {
	if p.asText {
		return
	}
	switch tok := &t.tokens[at]; tok.kind {
	case kindNull:
	case kindBool:
		p.evidence.Bool()
	case kindNumber:
		p.evidence.Number(t.raw(tok))
	case kindString, kindEscaped:
		p.evidence.Quoted(t.text(at))
	case kindObject:
		p.evidence.Object()
		v.members(t, at, p)
	case kindArray:
		if p.element == nil {
			p.element = &place{evidence: p.evidence.Element()}
		}
		for i := at + 1; i < tok.next; i = t.tokens[i].next {
			v.value(t, i, p.element)
		}
	}
}

func (v *survey) members(t *tape, at int32, p *place) {
	v.objects++
	object, k := v.objects, &p.keys.start
	for i, end := at+1, t.tokens[at].next; i < end && v.places <= v.scanner.opts.MaxColumns; i = t.tokens[i+1].next {
		previous := k
		if k = previous.predicted(t.raw(&t.tokens[i])); k == nil {
			k = p.keys.lookUp(t, i, previous, func(name string) *place { return v.field(p, name) })
		}
		field := k.field
		if p != &v.row && (len(p.fields) > maxStructFields || field.object == object && clash(t, field.keyAt, i) != nil) {
			v.keepAsText(p)
			return
		}
		field.object, field.keyAt = object, i
		v.value(t, i+1, field)
	}
}

func (v *survey) field(p *place, name string) *place {
	if p == &v.row {
		name = cmp.Or(v.twins[name], name)
	}
	evidence := p.evidence.Field(name)
	if p.fields[evidence] == nil {
		if p.fields == nil {
			p.fields = map[*fileformat.Evidence]*place{}
		}
		p.fields[evidence] = &place{evidence: evidence}
		v.places++
	}
	return p.fields[evidence]
}

// keepAsText gives up on a struct. Evidence of mixed kinds settles as text.
func (v *survey) keepAsText(p *place) {
	p.evidence.Bool()
	v.places -= p.size()
	p.asText, p.fields, p.element, p.keys = true, nil, nil, keys[place]{}
}

// size counts the fields below p.
func (p *place) size() int {
	n := len(p.fields)
	for _, field := range p.fields {
		n += field.size()
	}
	if p.element != nil {
		n += p.element.size()
	}
	return n
}
