package kafka_test

import (
	"strings"
	"testing"
	"time"

	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
)

func TestRecordsGainColumnsAndTombstonesDelete(t *testing.T) {
	t.Parallel()
	s := newStream(t, 1)
	s.table().Key, s.dataset().FileOptions.Rename = []string{"number"}, map[string]string{"id": "number"}
	s.send(0, message("1", `{"id":1,"n":1}`), message("2", `{"id":2,"n":2}`), message("3", `{"id":3,"n":3}`), message("3", ""))
	s.loads("number,n", "1,1", "2,2")
	s.send(0, message(`{"id":1}`, ""), message("4", `{"id":4,"n":1.5,"ship":{"to":"Oslo"}}`))
	s.loads("number,n,ship", "2,2,NULL", `4,1.5,"{""to"":""Oslo""}"`)
	s.send(0, message("2", "null"), message("", ""))
	s.loads("number", "4")
	s.send(0, message("\x00\x00\x00\x04", ""))
	s.fails("offset 8", `does not give the key column "id"`)
}

func TestTheMessageKeyCanBeTheKey(t *testing.T) {
	t.Parallel()
	s := newStream(t, 1)
	s.table().Key = []string{"k"}
	s.dataset().FileOptions.SystemColumns = map[string]schema.SystemValue{
		"k": schema.MessageKey, "at": schema.MessageTime, "p": schema.MessagePartition, "o": schema.MessageOffset,
	}
	kept := message("007", `{"n":2}`)
	kept.Timestamp = time.Date(2024, 5, 17, 10, 0, 0, 5e6, time.UTC)
	s.send(0, message("a b", `{"n":1}`), kept, message("a b", ""))
	s.loads("k,n,at,p,o", "007,2,2024-05-17 10:00:00.005Z,0,1")
}

func TestOneRecordInManySpellings(t *testing.T) {
	t.Parallel()
	s := newStream(t, 1)
	spellings := []string{
		`{"id":1,"name":"é, \"]}"}`,
		"\uFEFF" + `{"id":1,"name":"é, \"]}"}` + "\r\n",
		"{\r\n\t\"name\" : \"\\u00e9, \\\"]}\" ,\r\n\t\"ID\" : 1\r\n}",
		` { "\u0069d": 1, "name": "é, \"]}" } `,
		"\x00\x00\x00\x00\x07" + `{"id":1,"name":"é, \"]}"}`,
		`{"schema":null,"payload":{"id":1,"name":"é, \"]}"}}`,
	}
	var want []string
	for _, text := range spellings {
		s.send(0, message("", text))
		want = append(want, `1,"é, ""]}"`)
	}
	s.loads("id,name", want...)
}

func TestBadMessagesAreNamedOrSetAside(t *testing.T) {
	t.Parallel()
	s := newStream(t, 1)
	s.send(0, message("", `{"id":1}`))
	s.run()
	bad := []string{`{"id":"two"}`, `{"id":`, `[{"id":2}]`, `"{\"id\":2}"`, `{"id":2}{"id":3}`, " ", "{\"id\":2,\"name\":\"\xe9\"}",
		"\xff\xfe{\x00}\x00", "\x00\x00\x00\x00\x07\x02\x04", `{"id":2,"id":3}`}
	s.send(0, message("", bad[0]))
	s.fails("partition 0 offset 1", `column "id"`)
	for _, text := range bad[1:] {
		s.send(0, message("", text))
	}
	s.fails("partition 0 offset 2", "not JSON", "on_malformed")
	s.send(0, message("", `{"id":4}`))
	s.dataset().FileOptions.OnMalformed = schema.SetAsideMalformed
	s.loads("id", "1", "4")
	s.run()
	aside := loadertest.Rows(t, s.plan.Lake, object+schema.BadRecordsSuffix, "file", "reason")[1:]
	if len(aside) != len(bad) || !strings.Contains(strings.Join(aside, "\n"), "orders partition 0 offset 9,the message looks like Avro") {
		t.Errorf("set aside:\n%s", strings.Join(aside, "\n"))
	}
}

func TestADeepRecordIsNamed(t *testing.T) {
	t.Parallel()
	s := newStream(t, 1)
	s.send(0, row(1), message("", `{"id":`+strings.Repeat("[", 99)+strings.Repeat("]", 99)+"}"))
	s.fails("partition 0 offset 1", "max_depth")
}
