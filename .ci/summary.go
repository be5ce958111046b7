//go:build ignore

// Summary turns the events of go test -json into go test's usual output, adds
// the slowest tests and the totals, and fails if a test failed or was skipped without good reason.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"slices"
	"strings"
)

// allowedSkip marks the one server that cannot be installed.
const allowedSkip = "LAKELIFT_TEST_ORACLE"

type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

func main() {
	var passed, failed, skipped int
	var ended []event
	output := map[string]string{} // of the tests that have not ended
	for events := json.NewDecoder(os.Stdin); ; {
		var e event
		if err := events.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		if e.Test == "" {
			if e.Output != "PASS\n" {
				fmt.Print(e.Output)
			}
			continue
		}
		name := e.Package + " " + e.Test
		switch {
		case e.Action == "pass":
			passed++
		case e.Action == "skip" && strings.Contains(output[name], allowedSkip):
			skipped++
		case e.Action == "skip", e.Action == "fail":
			failed++
			fmt.Print(output[name])
		default:
			output[name] += e.Output
			continue
		}
		if delete(output, name); !strings.Contains(e.Test, "/") {
			ended = append(ended, e)
		}
	}
	for _, text := range output { // cut short by a crash or a timeout
		fmt.Print(text)
	}
	slices.SortFunc(ended, func(a, b event) int { return cmp.Compare(b.Elapsed, a.Elapsed) })
	for _, e := range ended[:min(len(ended), 10)] {
		fmt.Printf("%6.1fs  %s %s\n", e.Elapsed, path.Base(e.Package), e.Test)
	}
	fmt.Printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped)
	if failed > 0 || passed == 0 {
		os.Exit(1)
	}
}
