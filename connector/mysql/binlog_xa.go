package mysql

import "slices"

// mostHeld bounds the bytes of XA transactions that a pass keeps in memory.
const mostHeld = 32 << 20

// xaTransactions holds back rows. An XA transaction is logged when it is
// prepared, and its outcome at any time after.
type xaTransactions struct {
	open     *xaBranch
	prepared map[string]*xaBranch
	held     int
}

type xaBranch struct {
	id     string
	start  place
	tables []*watchedTable
	// written says that it has statements, which may touch any table.
	written bool

	events   []event
	size     int
	tooLarge bool
}

func (b *xaBranch) concerns(f *follower) bool {
	return b.written || slices.ContainsFunc(b.tables, func(t *watchedTable) bool { return t.concerns(f) })
}

// hold keeps an event about a table, or a statement, if an XA transaction is open.
func (x *xaTransactions) hold(e event, t *watchedTable) bool {
	b := x.open
	if b == nil {
		return false
	}
	if t == nil {
		b.written = true
	} else if !slices.Contains(b.tables, t) {
		b.tables = append(b.tables, t)
	}
	if b.tooLarge = b.tooLarge || x.held+len(e) > mostHeld; !b.tooLarge {
		b.events, b.size, x.held = append(b.events, slices.Clone(e)), b.size+len(e), x.held+len(e)
	}
	return true
}

func (p *pass) startXA() { p.xa.open = &xaBranch{start: p.transaction} }

// stepXA takes the statement XA verb id.
func (p *pass) stepXA(verb, id string) error {
	switch verb {
	case "START":
		p.startXA()
	case "END":
		if p.xa.open != nil {
			p.xa.open.id = id
		}
	case "COMMIT", "ROLLBACK":
		b := p.xa.prepared[id]
		if b == nil && verb == "COMMIT" {
			p.reread("an XA transaction was committed whose rows were logged too early to be read", func(f *follower) bool {
				start, known := f.prepared[id]
				return !known || start != place{}
			})
		}
		delete(p.xa.prepared, id)
		for _, f := range p.followers {
			delete(f.prepared, id)
		}
		if b != nil {
			return p.endXA(b, verb == "COMMIT")
		}
	}
	return nil
}

func (p *pass) prepareXA(e event) error {
	b := p.xa.open
	if p.xa.open = nil; b == nil || len(e.body()) == 0 {
		return errMalformedEvent
	}
	if onePhase := e.body()[0] != 0; onePhase {
		return p.endXA(b, true)
	}
	p.xa.prepared[b.id] = b
	for _, f := range p.followers {
		if f.prepared[b.id] = (place{}); b.concerns(f) {
			f.prepared[b.id] = b.start
		}
	}
	return nil
}

func (p *pass) endXA(b *xaBranch, commit bool) error {
	p.xa.held -= b.size
	if !commit {
		return nil
	}
	if b.tooLarge {
		p.reread("an XA transaction was too large to be held until its commit", b.concerns)
		return nil
	}
	for _, e := range b.events {
		if err := p.handle(e, p.transaction); err != nil {
			return err
		}
	}
	return nil
}
