package viewer

import (
	"net/http"
	"net/url"

	"github.com/lakelift/lakelift/loader"
)

const maxFormBytes = 64 << 10

// control answers a request to change something, and leads to the job concerned.
func (v *Viewer) control(w http.ResponseWriter, r request, act func(request) (job string, err error)) error {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return refusalError{http.StatusMethodNotAllowed, "Jobs are started and stopped with a button, not a link."}
	}
	if !r.Control {
		return refusalError{http.StatusForbidden, "You may not start or stop jobs."}
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if r.ParseForm() != nil {
		return refusalError{http.StatusBadRequest, "The form is damaged, or larger than 64 KiB."}
	}
	job, err := act(r)
	if err != nil {
		return err
	}
	redirect(w, "job?id="+url.QueryEscape(job))
	return nil
}

func (v *Viewer) start(r request) (string, error) {
	plan := v.plan
	plan.Mode, plan.Only = loader.Mode(r.PostForm.Get("mode")), r.PostForm["only"]
	if plan.Mode == "" { // A request that says nothing must not load everything.
		return "", refusalError{http.StatusBadRequest, "The form names no mode."}
	}
	type outcome struct {
		job string
		err error
	}
	started := make(chan outcome, 1)
	v.mu.Lock()
	err := v.spawn(func() {
		handle, err := loader.Start(v.background, plan)
		if err != nil {
			started <- outcome{err: err}
			return
		}
		started <- outcome{job: handle.ID()}
		<-handle.Done()
	})
	v.mu.Unlock()
	if err != nil {
		return "", err
	}
	o := <-started
	if o.err == nil {
		v.log.InfoContext(r.Context(), "a job was started in the viewer", "job", o.job, "user", r.user())
	}
	return o.job, o.err
}

func (v *Viewer) stop(r request) (string, error) {
	job := r.PostForm.Get("id")
	if err := v.plan.Lake.StopJob(r.Context(), job); err != nil {
		return "", err
	}
	v.log.InfoContext(r.Context(), "a job was stopped in the viewer", "job", job, "user", r.user())
	return job, nil
}

func (r request) user() string {
	if r.Caller == nil {
		return ""
	}
	return r.Caller.Name
}
