package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lakelift/lakelift/compaction"
	"github.com/lakelift/lakelift/loader"
)

type verifyCommand struct{ planFlags }

func (c *verifyCommand) Run(ctx context.Context) error {
	return c.reading(ctx, nil, func(plan loader.LoadPlan) error {
		tables, err := loader.Verify(ctx, plan)
		if len(tables) == 0 && err != nil {
			return err
		}
		return errors.Join(err, printResult(append([]loader.Verification{}, tables...), c.JSON, describeVerifications))
	})
}

func describeVerifications(w io.Writer, tables []loader.Verification) {
	fmt.Fprintln(w, "OBJECT\tRESULT\tSOURCE\tLAKE\tMISSING\tEXTRA\tDIFFERENT")
	for _, v := range tables {
		result := "equal"
		if errors.Is(v.Err, loader.ErrDiffers) {
			result = "differs"
		} else if v.Err != nil {
			fmt.Fprintf(w, "%s\tfailed\t-\t-\t-\t-\t-\n", v.Object)
			continue
		}
		fmt.Fprint(w, v.Object, "\t", result)
		for _, rows := range []int64{v.SourceRows, v.LakeRows, v.Missing.Rows, v.Extra.Rows, v.Different.Rows} {
			fmt.Fprint(w, "\t", humanize.Comma(rows))
		}
		fmt.Fprintln(w)
	}
	for _, v := range tables {
		describeSample(w, v, "missing", v.Missing)
		describeSample(w, v, "extra", v.Extra)
		describeSample(w, v, "different", v.Different)
	}
}

func describeSample(w io.Writer, v loader.Verification, kind string, sample compaction.Sample) {
	for _, key := range sample.Keys {
		pairs := make([]string, len(key))
		for i, value := range key {
			pairs[i] = printable(v.Columns[i]) + "=" + printable(value)
		}
		fmt.Fprintf(w, "%s: %s %s\n", v.Object, kind, strings.Join(pairs, ", "))
	}
	if more := sample.Rows - int64(len(sample.Keys)); more > 0 {
		fmt.Fprintf(w, "%s: %s more are %s\n", v.Object, humanize.Comma(more), kind)
	}
}
