package storage

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
)

// jobTerm is how long a job may be silent before it is taken for dead. Its
// leases have expired by then.
const jobTerm = leaseTerm + leaseRenewal

// needs is what decides when a job may start. Objects are by their keys.
type needs struct {
	// Writes leaves out the objects that the job is done with.
	Writes []string `json:"writes,omitempty"`
	Reads  []string `json:"reads,omitempty"`
	Limit  int      `json:"limit,omitempty"`
	Crew   string   `json:"crew,omitempty"`
}

// member is a job in the queue.
type member struct {
	needs
	id            string
	place         int64
	running, dead bool
}

// queue is the jobs that have not ended, in the order of arrival.
//
// A job waits only for running jobs and for jobs that came before it, and a
// running job never waits here. So no jobs can wait in a circle.
type queue []member

func readQueue(ctx context.Context, s statements) (q queue, err error) {
	var me process
	err = s.each(ctx, func(rows *sql.Rows) error {
		var m member
		var owner process
		var left int64
		if err := rows.Scan(&m.id, &m.place, &m.running, &owner.machine, &owner.pid, &left, fromJSON(&m.needs)); err != nil {
			return err
		}
		if len(q) == 0 {
			me = thisProcess()
		}
		m.dead = left <= 0 || me.knowsDead(owner)
		q = append(q, m)
		return nil
	}, `SELECT job, place, running, machine, pid, expires - {now}, needs FROM lakelift_queue ORDER BY place`)
	return q, err
}

func (q queue) index(id string) int {
	return slices.IndexFunc(q, func(m member) bool { return m.id == id })
}

func (q queue) hasDead() bool { return slices.ContainsFunc(q, func(m member) bool { return m.dead }) }

func (q queue) running() (n int) {
	for _, m := range q {
		if m.running {
			n++
		}
	}
	return n
}

// obstacle says what the job at a position waits for, or "" if it may start.
func (q queue) obstacle(at int) string {
	if q[at].running { // the answer to its start was lost
		return ""
	}
	writers, taken := map[string]string{}, q.running()
	for _, earlier := range q[:at] {
		if !earlier.running && earlier.awaits(writers) == "" {
			taken++ // the next free place is its
		}
		if earlier.Crew != "" && earlier.Crew == q[at].Crew {
			continue
		}
		for _, object := range earlier.Writes {
			writers[object] = earlier.id
		}
	}
	if object := q[at].awaits(writers); object != "" {
		return fmt.Sprintf("job %s is loading %s", writers[object], object)
	}
	if limit := q[at].Limit; limit > 0 && taken >= limit {
		return fmt.Sprintf("the limit of jobs at once, %d, is reached", limit)
	}
	return ""
}

// awaits returns an object that the job needs and that has a writer, or "".
func (n needs) awaits(writers map[string]string) string {
	for _, objects := range [][]string{n.Writes, n.Reads} {
		for _, object := range objects {
			if writers[object] != "" {
				return object
			}
		}
	}
	return ""
}

func (tx *transaction) leaveQueue(ctx context.Context, id string) error {
	return tx.exec(ctx, `DELETE FROM lakelift_queue WHERE job = ?`, id)
}

// buryDead ends the jobs whose processes died. It writes only if there are any.
func (l *Lake) buryDead(ctx context.Context) error {
	if q, err := readQueue(ctx, l.catalog.statements); err != nil || !q.hasDead() {
		return err
	}
	return l.catalog.write(ctx, func(tx *transaction) error {
		_, err := tx.liveQueue(ctx)
		return err
	})
}

// liveQueue buries the dead jobs, and returns the others.
func (tx *transaction) liveQueue(ctx context.Context) (live queue, err error) {
	q, err := readQueue(ctx, tx.statements)
	if err != nil {
		return nil, err
	}
	for _, m := range q {
		if !m.dead {
			live = append(live, m)
		} else if err := tx.bury(ctx, m.id); err != nil {
			return nil, err
		}
	}
	return live, nil
}

func (tx *transaction) bury(ctx context.Context, id string) error {
	job, err := readJob(ctx, tx.statements, id)
	if err != nil {
		return err
	}
	if !job.Stopping {
		if err := tx.reopenFiring(ctx, job); err != nil {
			return err
		}
	}
	job.Status, job.Died, job.Stopping = JobAborted, true, false
	job.Error = fmt.Sprintf("its process (%s) died, or was silent for %s", job.Process, jobTerm)
	if err := tx.closeObjects(ctx, id); err != nil {
		return err
	}
	// Should the process only be frozen, it wakes up behind the fence.
	if err := tx.exec(ctx, `DELETE FROM lakelift_leases WHERE expires <= {now}`); err != nil {
		return err
	}
	return tx.endJob(ctx, job)
}

// closeObjects ends a dead job's objects, with the commits that it never reported.
func (tx *transaction) closeObjects(ctx context.Context, id string) error {
	objects, err := readJobObjects(ctx, tx.statements, id)
	if err != nil {
		return err
	}
	var open []int
	for i, o := range objects {
		if o.Done {
			continue
		}
		last, err := records[Version](ctx, tx.statements,
			`SELECT record FROM lakelift_versions WHERE object = ? ORDER BY version DESC LIMIT 2`, objectKey(o.Object))
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(last, func(v Version) bool { return v.Job == id }); at >= 0 {
			objects[i].Committed, objects[i].Changed = &last[at], true
		}
		objects[i].Done, open = true, append(open, i)
	}
	return tx.saveJobObjects(ctx, id, objects, open)
}

// ActiveJobs counts the jobs of all processes that have not ended.
func (l *Lake) ActiveJobs(ctx context.Context) (queued, running int, err error) {
	q, err := readQueue(ctx, l.catalog.statements)
	q = slices.DeleteFunc(q, func(m member) bool { return m.dead })
	return len(q) - q.running(), q.running(), err
}
