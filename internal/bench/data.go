package main

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// selection is some rows of a table, or changes to it.
type selection struct {
	name string
	rows iter.Seq[*row]
}

// all selects the table as it is at first.
func (t table) all() selection { return t.span("all", 0, t.rows) }

func (t table) span(name string, from, to int) selection {
	return selection{name, func(yield func(*row) bool) {
		for i := from; i < to && yield(newRow(i, t.original(i))); {
			i++
		}
	}}
}

// scattered changes one key in a hundred, all over the table.
func (t table) scattered() selection {
	return selection{"scattered", func(yield func(*row) bool) {
		for n, block := range rand.New(rand.NewPCG(1, 1)).Perm(t.rows / 100) {
			i := block*100 + int(scramble(block)%50)
			for t.original(i) != i { // A peer's MERGE refuses a key that comes twice.
				i++
			}
			if !yield(newRow(t.rows+n, i)) {
				return
			}
		}
	}}
}

// newest changes the last hundredth of the keys.
func (t table) newest() selection {
	return selection{"newest", func(yield func(*row) bool) {
		for n := 0; n < t.rows/100 && yield(newRow(t.rows+n, t.rows-t.rows/100+n)); {
			n++
		}
	}}
}

func newRow(position, original int) *row {
	return &row{rand.New(rand.NewPCG(scramble(position), 2)), position, original}
}

// format is a way to spell rows in a file.
type format struct {
	ending string
	header func(dst []byte, t table) []byte
	row    func(dst []byte, t table, r *row) []byte
}

var csvFormat = format{
	ending: "csv",
	header: func(dst []byte, t table) []byte {
		for _, c := range t.columns {
			dst = append(append(dst, c.Name...), ',')
		}
		return append(dst[:len(dst)-1], '\n')
	},
	row: func(dst []byte, t table, r *row) []byte {
		for _, c := range t.columns {
			dst = append(c.value(dst, r), ',')
		}
		return append(dst[:len(dst)-1], '\n')
	},
}

var jsonFormat = format{
	ending: "jsonl",
	header: func(dst []byte, _ table) []byte { return dst },
	row: func(dst []byte, t table, r *row) []byte {
		dst = append(dst, '{')
		value := make([]byte, 0, 64)
		for _, c := range t.columns {
			dst = append(append(append(dst, '"'), c.Name...), `":`...)
			switch value = c.value(value[:0], r); {
			case len(value) == 0:
				dst = append(dst, "null"...)
			case c.Type == varchar || c.Type == date || c.Type == timestamp:
				dst = append(append(append(dst, '"'), value...), '"')
			default:
				dst = append(dst, value...)
			}
			dst = append(dst, ',')
		}
		return append(dst[:len(dst)-1], "}\n"...)
	},
}

// file returns the path of a file with the selected rows, which later runs reuse.
func (b *bench) file(t table, s selection, f format) (string, error) {
	path := filepath.Join(b.dir, "data", fmt.Sprintf("%s-%d-%s.%s", t.name, t.rows, s.name, f.ending))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	log.Printf("making %s", path)
	if err := writeRows(path+".part", t, s, f); err != nil {
		return "", err
	}
	return path, os.Rename(path+".part", path)
}

func writeRows(path string, t table, s selection, f format) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	// The writer keeps its first error for Flush.
	w := bufio.NewWriterSize(file, 64<<10)
	_, _ = w.Write(f.header(nil, t))
	for r := range s.rows {
		_, _ = w.Write(f.row(w.AvailableBuffer(), t, r))
	}
	return errors.Join(w.Flush(), file.Close())
}
