package connectortest_test

import (
	"fmt"

	"github.com/lakelift/lakelift/connector/connectortest"
)

func ExampleResult_Lines() {
	// In a test: result := connectortest.Read(t, source, connector.Request{Dataset: dataset})
	result := connectortest.Result{Rows: [][]string{{"1", "12.50"}, {"2", "NULL"}}}
	for _, line := range result.Lines() {
		fmt.Println(line)
	}
	// Output:
	// 1,12.50
	// 2,NULL
}
