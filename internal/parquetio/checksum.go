package parquetio

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"
)

// Parquet has checksums for pages, which not every reader heeds, and none for the
// footer. Our files hold two more in the writer's name, which a program that
// rewrites a file does not copy: one of all that precedes the footer, and one of
// the footer, taken with zeros in its own place.
const (
	createdBy = "lakelift version 1.0.0 (build " // parquet-mr distrusts the bounds of a writer that it cannot parse
	sumDigits = 8
	noSum     = "00000000"
)

// signature returns the writer's name for a body, with the footer's checksum left open.
func signature(body uint32) string { return fmt.Sprintf("%s%08x-%s)", createdBy, body, noSum) }

// footerSum returns the place of an encoded footer's checksum, and what belongs there.
func footerSum(footer []byte) (place, sum []byte) {
	at := bytes.LastIndex(footer, []byte(createdBy))
	start := at + len(createdBy) + sumDigits + len("-")
	if at < 0 || start+sumDigits > len(footer) {
		return nil, nil
	}
	crc := crc32.Update(crc32.ChecksumIEEE(footer[:start]), crc32.IEEETable, []byte(noSum))
	return footer[start : start+sumDigits], fmt.Appendf(nil, "%08x", crc32.Update(crc, crc32.IEEETable, footer[start+sumDigits:]))
}

func (f *File) ours() bool { return strings.HasPrefix(f.footer.CreatedBy, createdBy) }

// checkFooter also looks at one that names no writer, since damage may have ended it early.
func (f *File) checkFooter(raw []byte) error {
	if !f.ours() && f.footer.CreatedBy != "" {
		return nil
	}
	if place, sum := footerSum(raw); !bytes.Equal(place, sum) {
		return damaged("the footer fails its checksum")
	}
	return nil
}

// Verify reads a file that this package wrote from end to end, without decoding
// it, and checks that no byte has changed. It passes any other file.
func (f *File) Verify() error {
	text, ours := strings.CutPrefix(f.footer.CreatedBy, createdBy)
	if !ours {
		return nil
	}
	want, _ := strconv.ParseUint(text[:min(len(text), sumDigits)], 16, 32) // the footer's checksum covers it
	return CheckBytes(f.r, f.size-f.footerBytes, uint32(want))
}

// Checksum returns the CRC-32 of the first size bytes at r.
func Checksum(r io.ReaderAt, size int64) (uint32, error) {
	var sum uint32
	buffer := make([]byte, min(size, readAheadBytes))
	for offset := int64(0); offset < size; offset += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), size-offset)]
		if err := readAt(r, buffer, offset); err != nil {
			return 0, err
		}
		sum = crc32.Update(sum, crc32.IEEETable, buffer)
	}
	return sum, nil
}

// CheckBytes returns [ErrDamaged] unless their [Checksum] is the one wanted.
func CheckBytes(r io.ReaderAt, size int64, want uint32) error {
	sum, err := Checksum(r, size)
	if err == nil && sum != want {
		return damaged("it fails its checksum")
	}
	return err
}
