package proof

import "errors"

var errInjected = errors.New("injected fault")

// fault is something that can happen to one operation of a process that lives on.
type fault struct {
	name   string
	happen func(operation) error
}

var faults = []fault{
	{"a failure", func(op operation) error {
		if op.tear != nil {
			op.tear()
		}
		return errInjected
	}},
	{"a lost answer", func(op operation) error { return errors.Join(op.do(), errInjected) }},
}
