package sqltoken_test

import (
	"slices"
	"testing"

	"github.com/lakelift/lakelift/internal/sqltoken"
)

func TestStringsNamesAndCommentsStayWhole(t *testing.T) {
	var got []string
	for _, token := range sqltoken.Split(`a."b.""c"||'it''s -- )' /* x /* y */ z */ 1.5e-3 E'\'' $q$ ' $q$ -- end`) {
		got = append(got, token.Value())
	}
	if want := []string{"a", ".", `b."c`, "|", "|", "it's -- )", "1.5e-3", `E'\''`, "$q$ ' $q$"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatNeverEndsIsOpen(t *testing.T) {
	for _, sql := range []string{`a 'b`, `a "`, `a /* b`, `a $$b`, `a e'\'`} {
		if tokens := sqltoken.Split(sql); len(tokens) != 2 || tokens[1].Kind != sqltoken.Open {
			t.Errorf("%s: got %v", sql, tokens)
		}
	}
}
