package literal_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/internal/literal"
)

// outcome is a parsed value as text, or the error.
func outcome(text []byte, err error) string {
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func TestIntSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"-9223372036854775808":     "-9223372036854775808",
		"+00000000000000000000042": "42",
		"9223372036854775808":      `"9223372036854775808" does not fit long`,
		"1.5":                      `"1.5" is not an integer`,
		"12,5O":                    `"12,5O" is not a number`,
		"":                         `"" is not a number`,
		strings.Repeat("東", 30):    `"` + strings.Repeat("東", 21) + `"… is not a number`,
	} {
		v, err := literal.Int([]byte(text))
		if got := outcome(strconv.AppendInt(nil, v, 10), err); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestDecimalNeverRounds(t *testing.T) {
	for text, want := range map[string]string{
		"-.5":                    "-0.50",
		"999.990000":             "999.99",
		"1.25E2":                 "125.00",
		"0e99999999999999999999": "0.00",
		"1e99999999999999999999": `"1e99999999999999999999" does not fit decimal(5,2)`,
		"1000":                   `"1000" does not fit decimal(5,2)`,
		"0.001":                  `"0.001" has more digits after the point than decimal(5,2) holds`,
		".":                      `"." is not a number`,
	} {
		v, err := literal.Decimal([]byte(text), 5, 2)
		if got := outcome(literal.AppendDecimal(nil, v, 2), err); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestFloatKeepsEveryDigitOrRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"0.10000000000000001":      "0.1",
		"1.000000000000000056e-01": "0.1",
		"0.1000000000000000000000": "0.1",
		"-0.0":                     "-0",
		"1e23":                     "1e+23",
		"4.9E-324":                 "5e-324",
		"nan":                      "NaN",
		"-INF":                     "-Infinity",
		"9007199254740993":         `"9007199254740993" has more digits than a double holds`,
		"99999999999999.99":        `"99999999999999.99" has more digits than a double holds`,
		"1e400":                    `"1e400" does not fit double`,
		"1e-400":                   `"1e-400" does not fit double`,
		"0x1p4":                    `"0x1p4" is not a number`,
		"1_000":                    `"1_000" is not a number`,
	} {
		v, err := literal.Float([]byte(text))
		if got := outcome(literal.AppendFloat(nil, v, 64), err); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestBool(t *testing.T) {
	for want, texts := range map[bool]string{true: "true TRUE t Yes y 1", false: "false False F no N 0"} {
		for text := range strings.FieldsSeq(texts) {
			if got, err := literal.Bool([]byte(text)); got != want || err != nil {
				t.Errorf("%q gives %t, %v", text, got, err)
			}
		}
	}
	for _, text := range []string{"", "2", "truthy", "\x11"} {
		if _, err := literal.Bool([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestPrintedFloatsComeBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		double, single := math.Float64frombits(r.Uint64()), math.Float32frombits(r.Uint32())
		if math.IsNaN(double) || math.IsNaN(float64(single)) {
			continue
		}
		for _, text := range [][]byte{literal.AppendFloat(nil, double, 64), strconv.AppendFloat(nil, double, 'g', 17+r.IntN(9), 64)} {
			if got, err := literal.Float(text); got != double {
				t.Fatalf("%s gives %v, %v", text, got, err)
			}
		}
		text := literal.AppendFloat(nil, float64(single), 32)
		if got, err := literal.Float32(text); got != single {
			t.Fatalf("%s gives the float %v, %v", text, got, err)
		}
	}
}

func TestNumbersAgreeWithTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	digits := func() string {
		b := make([]byte, r.IntN(1+r.IntN(24)))
		for i := range b {
			b[i] = "0001234567899"[r.IntN(13)]
		}
		return string(b)
	}
	for range 30_000 {
		text := []string{"", "-", "+"}[r.IntN(3)] + digits()
		if r.IntN(3) > 0 {
			text += "." + digits()
		}
		if r.IntN(5) == 0 {
			text += "e" + strconv.Itoa(r.IntN(60)-30)
		}
		checkNumber(t, text, uint8(r.Uint32()), uint8(r.Uint32()))
	}
}

func FuzzNumber(f *testing.F) {
	for _, text := range []string{"0", "-12.50", "1e-7", "9223372036854775807", "0.10000000000000001", "Inf"} {
		f.Add(text, uint8(11), uint8(2))
	}
	f.Fuzz(checkNumber)
}

var numberPattern = regexp.MustCompile(`^[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?(\d+))?$`)

func checkNumber(t *testing.T, text string, p, s uint8) {
	wantInt, wantErr := strconv.ParseInt(text, 10, 64)
	if got, err := literal.Int([]byte(text)); (err == nil) != (wantErr == nil) || err == nil && got != wantInt {
		t.Fatalf("Int(%q) = %d, %v", text, got, err)
	}
	double, err := literal.Float([]byte(text))
	checkFloat(t, text, double, err, 64)
	single, err := literal.Float32([]byte(text))
	checkFloat(t, text, float64(single), err, 32)
	precision := int32(p%38) + 1
	checkDecimal(t, text, precision, int32(s)%(precision+1))
}

func checkFloat(t *testing.T, text string, got float64, err error, bits int) {
	want, wantErr := strconv.ParseFloat(text, bits)
	if err != nil {
		if wantErr == nil && string(literal.AppendFloat(nil, want, bits)) == text {
			t.Fatalf("%q as a float of %d bits: %v", text, bits, err)
		}
		return
	}
	if math.IsNaN(got) || math.IsInf(got, 0) {
		return
	}
	if wantErr != nil || math.Float64bits(got) != math.Float64bits(want) {
		t.Fatalf("%q as a float of %d bits is %v, want %v", text, bits, got, want)
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
	digits := strings.Trim(strings.ReplaceAll(mantissa, ".", ""), "+-0")
	printsBack := func(precision int) bool {
		printed, _, _ := strings.Cut(strconv.FormatFloat(got, 'e', precision, bits), "e")
		return strings.Trim(strings.ReplaceAll(printed, ".", ""), "-0") == digits
	}
	if !printsBack(len(digits)-1) && !printsBack(-1) {
		t.Fatalf("%q was rounded to %v", text, got)
	}
}

func checkDecimal(t *testing.T, text string, precision, scale int32) {
	got, err := literal.Decimal([]byte(text), precision, scale)
	match := numberPattern.FindStringSubmatch(text)
	if match == nil {
		if err == nil {
			t.Fatalf("%q was taken for a decimal", text)
		}
		return
	}
	if len(match[1]) > 3 {
		return // too slow for math/big
	}
	power := func(n int32) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	value, _ := new(big.Rat).SetString(text)
	units := new(big.Rat).Mul(value, new(big.Rat).SetInt(power(scale)))
	fits := units.IsInt() && units.Num().CmpAbs(power(precision)) < 0
	if fits != (err == nil) || fits && got.BigInt().Cmp(units.Num()) != 0 {
		t.Fatalf("%q as decimal(%d,%d) is %v, %v; want %v", text, precision, scale, got.BigInt(), err, units)
	}
	if spelt := string(literal.AppendDecimal(nil, got, scale)); fits && spelt != value.FloatString(int(scale)) {
		t.Fatalf("%q as decimal(%d,%d) is spelt %s", text, precision, scale, spelt)
	}
}
