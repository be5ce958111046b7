package main

import (
	"bufio"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/mattn/go-isatty"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/planfile"
)

type eraseCommand struct {
	objectArgs
	Key     []string `arg:"" optional:"" sep:"none" help:"A key. That of several columns is a line of CSV."`
	Keys    string   `placeholder:"FILE" help:"Read keys from this file, or with - from stdin, as CSV with no header."`
	Columns []string `placeholder:"COLUMN" help:"Pick the rows by these columns, and not by the key."`
	DryRun  bool     `xor:"answer" help:"Only say what would go."`
	Yes     bool     `xor:"answer" help:"Do not ask."`
}

func (c *eraseCommand) Run(ctx context.Context) error {
	keys, err := c.readKeys()
	if err != nil {
		return usageError{err}
	}
	what := loader.Erasure{Object: c.Object, Columns: c.Columns, Keys: keys}
	return c.onLake(ctx, func(plan *planfile.Plan) error {
		if !c.Yes && !c.DryRun {
			if err := c.confirm(ctx, plan.LoadPlan, what); err != nil {
				return err
			}
		}
		plan.DryRun = c.DryRun
		erased, err := loader.Erase(ctx, plan.LoadPlan, what)
		if err != nil && len(erased.Objects) == 0 {
			return err
		}
		return errors.Join(err, printResult(erased, c.JSON, describeErased))
	})
}

func (c *eraseCommand) readKeys() (keys [][]string, err error) {
	for i, arg := range c.Key {
		if keys, err = appendKeys(keys, strings.NewReader(arg)); err != nil || len(keys) != i+1 {
			return nil, fmt.Errorf("key %d is not one line of CSV; put a value that has a comma or a quote in quotes", i+1)
		}
	}
	in := os.Stdin
	switch c.Keys {
	case "":
		return keys, nil
	case "-":
	default:
		if in, err = os.Open(c.Keys); err != nil {
			return nil, err
		}
		defer in.Close()
	}
	if keys, err = appendKeys(keys, in); err != nil {
		return nil, fmt.Errorf("--keys: %w", err)
	}
	return keys, nil
}

// appendKeys stops once there are too many, which the loader then refuses.
func appendKeys(keys [][]string, in io.Reader) ([][]string, error) {
	const byteOrderMark = "\uFEFF"
	text := bufio.NewReader(in)
	if start, _ := text.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = text.Discard(len(start)) // they are in the buffer
	}
	for lines := csv.NewReader(text); len(keys) <= loader.MaxErasedKeys; {
		key, err := lines.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// confirm says on stderr what would go, and returns nil if the user agrees.
func (c *eraseCommand) confirm(ctx context.Context, plan loader.LoadPlan, what loader.Erasure) error {
	plan.DryRun = true
	doomed, err := loader.Erase(ctx, plan, what)
	if err != nil {
		return err
	}
	doomed.DryRun = false
	columns := tabwriter.NewWriter(os.Stderr, 0, 0, 2, ' ', 0)
	fmt.Fprintf(columns, "Erasing %s from %s would remove, for good:\n", english.Plural(len(what.Keys), "key", ""), c.Object)
	describeErased(columns, doomed)
	if err := columns.Flush(); err != nil {
		return err
	}
	terminal := os.Stdin
	if c.Keys == "-" {
		if tty, err := os.Open("/dev/tty"); err == nil {
			defer tty.Close()
			terminal = tty
		}
	}
	if !isatty.IsTerminal(terminal.Fd()) {
		return usageError{errors.New("nothing was erased, since there is no terminal to ask on; add --yes to do it")}
	}
	fmt.Fprint(os.Stderr, "Type yes to go on: ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(terminal).ReadString('\n') // no answer is no
		answer <- line
	}()
	select {
	case <-ctx.Done():
	case line := <-answer:
		if strings.EqualFold(strings.TrimSpace(line), "yes") {
			return nil
		}
	}
	return errors.New("nothing was erased")
}

func describeErased(w io.Writer, erased loader.Erased) {
	fmt.Fprintln(w, "OBJECT\tTREATMENT\tROWS\tVERSIONS\tDRAFTS\tOLD FILES")
	for _, o := range erased.Objects {
		rows := "-"
		if o.Treatment == loader.Filtered || o.Treatment == loader.Emptied {
			rows = humanize.Comma(o.Rows)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%d\t%d\n", o.Object, o.Treatment, rows, o.Versions, o.Drafts, o.Files)
	}
	for _, place := range erased.Unreached {
		fmt.Fprintln(w, "Out of reach:", printable(place))
	}
	if erased.DryRun {
		fmt.Fprintln(w, "This was a dry run: nothing was erased.")
	}
}
