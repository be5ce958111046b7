package viewer_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/viewer"
	"github.com/lakelift/lakelift/storage"
)

// The host's own sign-in has put a role into each request's context.
type roleKey struct{}

func Example() {
	dir, err := os.MkdirTemp("", "lake")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	lake, err := storage.Open(context.Background(), dir)
	if err != nil {
		panic(err)
	}
	defer lake.Close()

	v, err := viewer.New(loader.LoadPlan{Lake: lake}, viewer.Options{
		Authorize: func(r *http.Request) (viewer.Access, bool) {
			role, _ := r.Context().Value(roleKey{}).(string)
			return viewer.Access{Control: role == "operator"}, role != ""
		},
	})
	if err != nil {
		panic(err)
	}
	defer v.Close()
	mux := http.NewServeMux()
	mux.Handle("/admin/lake/", v)

	stranger := httptest.NewRecorder()
	mux.ServeHTTP(stranger, httptest.NewRequest(http.MethodGet, "/admin/lake/jobs", nil))
	fmt.Println(stranger.Code, http.StatusText(stranger.Code))
	// Output: 403 Forbidden
}
