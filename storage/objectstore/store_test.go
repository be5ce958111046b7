package objectstore_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/storage"
	"github.com/lakelift/lakelift/storage/objectstore"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	goleak.VerifyTestMain(m)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T, url string) *objectstore.Store {
	t.Helper()
	store, err := objectstore.Open(t.Context(), url, objectstore.Credentials{AccessKeyID: testenv.S3AccessKey, SecretAccessKey: testenv.S3SecretKey})
	check(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func endpointOf(t *testing.T, bucketURL string) *url.URL {
	t.Helper()
	_, query, _ := strings.Cut(bucketURL, "?")
	params, err := url.ParseQuery(query)
	check(t, err)
	endpoint, err := url.Parse(params.Get("endpoint"))
	check(t, err)
	return endpoint
}

// create writes a file of random bytes, and opens it.
func create(t *testing.T, store storage.Store, size int) ([]byte, storage.StoreReader) {
	t.Helper()
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	w, err := store.Create(t.Context(), "data")
	check(t, err)
	_, err = w.Write(data)
	check(t, errors.Join(err, w.Close()))
	r, err := store.Open(t.Context(), "data")
	check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return data, r
}

func TestOneOfManyRacingWritersWins(t *testing.T) {
	t.Parallel()
	const writers = 4
	url, winners := testenv.S3(t), make(chan byte, writers)
	var ready, race sync.WaitGroup
	ready.Add(writers)
	for i := range byte(writers) {
		store := openStore(t, url)
		if err := store.PutIfAbsent(t.Context(), "earlier", nil); err != nil && !errors.Is(err, fs.ErrExist) {
			t.Error(err)
		}
		race.Go(func() {
			ready.Done()
			ready.Wait()
			if err := store.PutIfAbsent(t.Context(), "entry", []byte{i}); err == nil {
				winners <- i
			} else if !errors.Is(err, fs.ErrExist) {
				t.Error(err)
			}
		})
	}
	race.Wait()
	r, err := openStore(t, url).Open(t.Context(), "entry")
	check(t, err)
	got, err := io.ReadAll(io.NewSectionReader(r, 0, r.Size()))
	check(t, errors.Join(err, r.Close()))
	if won := len(winners); won != 1 || !bytes.Equal(got, []byte{<-winners}) {
		t.Errorf("%d writers won, and the file holds %v", won, got)
	}
}

func TestAServerThatAlwaysOverwritesIsRefused(t *testing.T) {
	var wroteLog atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		wroteLog.CompareAndSwap(false, strings.HasSuffix(r.URL.Path, ".json"))
	}))
	defer server.Close()
	err := openStore(t, "s3://name?use_path_style=true&endpoint="+server.URL).PutIfAbsent(t.Context(), "0.json", []byte("{}"))
	if err == nil || !strings.Contains(err.Error(), "conditional writes") || wroteLog.Load() {
		t.Errorf("got %v", err)
	}
}

func TestFilesComeAndGo(t *testing.T) {
	ctx, store := t.Context(), openStore(t, strings.Replace(testenv.S3(t), "?", "/lake?", 1))
	check(t, store.PutIfAbsent(ctx, "t/kept", []byte("old")))
	check(t, store.Put(ctx, "t/kept", []byte("newer")))
	check(t, store.Put(ctx, "t/gone", nil))
	check(t, errors.Join(store.Delete(ctx, "t/gone"), store.Delete(ctx, "t/gone")))
	w, err := store.Create(ctx, "t/aborted")
	check(t, err)
	w.Abort()

	for _, prefix := range []string{"", "t/k"} {
		var entries []storage.StoreEntry
		for entry, err := range store.List(ctx, prefix) {
			check(t, err)
			entries = append(entries, entry)
		}
		if len(entries) != 1 || entries[0].Name != "t/kept" || entries[0].Size != 5 {
			t.Errorf("%q lists %+v", prefix, entries)
		}
	}
	if _, err := store.Open(ctx, "t/gone"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if got := store.Location("t/kept"); !strings.HasPrefix(got, "s3://") || !strings.HasSuffix(got, "/lake/t/kept") {
		t.Errorf("the location is %s", got)
	}
}

func TestSmallReadsMakeFewRequests(t *testing.T) {
	bucketURL := testenv.S3(t)
	endpoint := endpointOf(t, bucketURL)
	var gets atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(endpoint)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			gets.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	defer counter.Close()

	// The file is uploaded in parts, and is more than the reader keeps.
	data, r := create(t, openStore(t, strings.Replace(bucketURL, endpoint.String(), counter.URL, 1)), 35<<20+5)
	buffer := make([]byte, 4000)
	for offset := 0; offset < len(data); offset += len(buffer) {
		n, err := r.ReadAt(buffer, int64(offset))
		if !bytes.Equal(buffer[:n], data[offset:min(offset+len(buffer), len(data))]) || (err != nil) != (n < len(buffer)) {
			t.Fatalf("at %d: %d bytes, %v", offset, n, err)
		}
	}
	if gets.Load() > 8 {
		t.Errorf("%d requests", gets.Load())
	}
}

func TestConcurrentReadsOutlastACutConnection(t *testing.T) {
	bucketURL := testenv.S3(t)
	endpoint := endpointOf(t, bucketURL).String()
	proxy := testenv.Proxy(t, endpoint)
	data, r := create(t, openStore(t, strings.Replace(bucketURL, endpoint, proxy.URL(), 1)), 5<<20)
	proxy.CutAfter(1 << 19)
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		readers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 10 {
				offset := random.IntN(len(data))
				got := make([]byte, random.IntN(len(data)-offset))
				if _, err := r.ReadAt(got, int64(offset)); err != nil || !bytes.Equal(got, data[offset:offset+len(got)]) {
					t.Errorf("%d bytes at %d differ: %v", len(got), offset, err)
				}
			}
		})
	}
	if readers.Wait(); proxy.Cuts() != 1 {
		t.Errorf("%d cuts", proxy.Cuts())
	}
}
