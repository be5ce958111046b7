package fileformat

import (
	"testing"

	"pgregory.net/rapid"
)

func TestDigitsAtOnceAgreeWithDigitsInTurn(t *testing.T) {
	character := rapid.OneOf(rapid.ByteRange('0', '9'), rapid.ByteRange('0', '9'), rapid.ByteRange(',', ':'), rapid.Byte())
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.SliceOfN(character, 8, 8).Draw(t, "word")
		for n := 1; n <= len(word); n++ {
			for _, mark := range []byte("0.,") {
				v, places, ok := digitsAtOnce(word[:n], mark)
				if want, wantPlaces, wantOK := digitsInTurn(word[:n], mark); v != want || places != wantPlaces || ok != wantOK {
					t.Fatalf("%q with the mark %c is %d, %d, %v; want %d, %d, %v", word[:n], mark, v, places, ok, want, wantPlaces, wantOK)
				}
			}
		}
	})
}
