package parquetio_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/parquetio"
)

func Example() {
	s := arrow.NewSchema([]arrow.Field{laketype.Field("status", arrow.BinaryTypes.String)}, nil)
	rows := batch.NewBuilder(s)
	rows.Column(0).AppendString("open")
	rows.Column(0).AppendNull()

	var file bytes.Buffer
	w, err := parquetio.NewWriter(&file, s)
	if err != nil {
		log.Fatal(err)
	}
	if err := w.Write(rows.Record()); err != nil {
		log.Fatal(err)
	}
	summary, err := w.Close()
	if err != nil {
		log.Fatal(err)
	}

	f, err := parquetio.Open(bytes.NewReader(file.Bytes()), summary.Bytes)
	if err != nil {
		log.Fatal(err)
	}
	for rec, err := range f.Read(0, s) {
		fmt.Println(rec.Column(0), summary.Stats["status"].Nulls, err)
	}
	// Output: ["open" (null)] 1 <nil>
}
