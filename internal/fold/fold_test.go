package fold_test

import (
	"fmt"

	"github.com/lakelift/lakelift/internal/fold"
)

func ExampleLookup() {
	values := map[string]int{"Day": 1, "dAY": 2, "DAY": 3}
	for _, name := range []string{"dAY", "day", "night"} {
		fmt.Println(fold.Lookup(values, name))
	}
	// Output:
	// 2 true
	// 3 true
	// 0 false
}
