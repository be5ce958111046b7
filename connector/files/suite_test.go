package files_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/schema"
)

func TestSuite(t *testing.T) { connectortest.Run(t, &harness{}) }

type harness struct {
	inbox *inbox
	files int
}

func (h *harness) Create(t *testing.T, rows []connectortest.Row) (connector.Source, schema.Dataset) {
	h.inbox = newInbox(t)
	dataset := schema.Dataset{Files: "*.csv", Incremental: true}
	h.Add(t, dataset, rows)
	return h.inbox.source.WithPieceSize(16 << 10), dataset
}

func (h *harness) Add(_ *testing.T, _ schema.Dataset, rows []connectortest.Row) {
	var text strings.Builder
	text.WriteString("id,name\n")
	for _, row := range rows {
		name := ""
		if row.Name != nil {
			name = `"` + strings.ReplaceAll(*row.Name, `"`, `""`) + `"`
		}
		fmt.Fprintf(&text, "%d,%s\n", row.ID, name)
	}
	h.files++
	h.inbox.put(fmt.Sprintf("%d.csv", h.files), text.String())
}

func (h *harness) Traits() connectortest.Traits {
	return connectortest.Traits{
		Incremental: true,
		Chunks:      true,
		Missing: func(t *testing.T) (connector.Source, schema.Dataset) {
			return newInbox(t).source, schema.Dataset{Files: "nothing.csv"}
		},
	}
}
