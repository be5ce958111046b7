package main

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakelift/lakelift/internal/testenv"
)

const followingPlan = `
lake: lake
sources: {db: %q}
schemas:
  bank:
    tables:
      accounts: {source: db, table: accounts, cdc: true}
      notes: {source: db, table: notes, cdc: true, deletion_vectors: true}
`

const (
	accounts = 40
	opening  = 1000
)

// workload writes random transactions, and shrugs off those that a restart cuts.
type workload struct {
	db        *sql.DB
	random    *rand.Rand
	committed *atomic.Int64
}

func (w workload) run(ctx context.Context) {
	for ctx.Err() == nil {
		if w.transact(ctx) == nil {
			w.committed.Add(1)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// transact keeps the sum of the balances, so that half a transaction shows.
func (w workload) transact(ctx context.Context) error {
	tx, err := w.db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	amount := w.random.IntN(100)
	statements := []string{fmt.Sprintf("UPDATE accounts SET balance = balance - %d WHERE id = %d", amount, w.random.IntN(accounts))}
	for range w.random.IntN(4) {
		statements = append(statements, w.changeOfNotes()...)
	}
	statements = append(statements, fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", amount, w.random.IntN(accounts)))
	for _, statement := range statements {
		if _, err := tx.ExecContext(context.WithoutCancel(ctx), statement); err != nil {
			return err
		}
	}
	if w.random.IntN(6) == 0 {
		return tx.Rollback()
	}
	return tx.Commit()
}

// changeOfNotes gives only the first notes bodies that PostgreSQL stores out of
// line, and only the others new keys. Both at once would take a snapshot, which
// would mend whatever else went wrong.
func (w workload) changeOfNotes() []string {
	const large, notes = 10, 200
	id, other, n := w.random.IntN(notes), large+w.random.IntN(notes-large), w.random.Int32()
	remove := func(id int) string { return fmt.Sprint("DELETE FROM notes WHERE id = ", id) }
	body := make([]byte, 4)
	if id < large {
		body = make([]byte, 5000)
	}
	for i := range body {
		body[i] = byte(w.random.Uint32())
	}
	switch kind := w.random.IntN(8); {
	case kind < 3:
		return []string{remove(id), fmt.Sprintf("INSERT INTO notes (id, n, body) VALUES (%d, %d, '%x')", id, n, body)}
	case kind == 3:
		return []string{remove(id)}
	case kind == 4 && id >= large:
		return []string{remove(other), fmt.Sprintf("UPDATE notes SET id = %d WHERE id = %d", other, id)}
	case kind == 5:
		return []string{"SAVEPOINT s", fmt.Sprint("DELETE FROM notes WHERE id > ", id), "ROLLBACK TO SAVEPOINT s"}
	}
	return []string{fmt.Sprintf("UPDATE notes SET n = %d WHERE id BETWEEN %d AND %d", n, id-10, id)}
}

func TestFollowedLogSurvivesKillsAndRestarts(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *testenv.Server{
		"MySQL": testenv.OwnMySQL, "MariaDB": testenv.OwnMariaDB, "PostgreSQL": testenv.OwnPostgres,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			followThroughTrouble(t, start(t))
		})
	}
}

func followThroughTrouble(t *testing.T, server *testenv.Server) {
	testenv.Exec(t, server.URL, "CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT)", "CREATE TABLE notes (id INT PRIMARY KEY, n INT, body TEXT)")
	for id := range accounts {
		testenv.Exec(t, server.URL, fmt.Sprintf("INSERT INTO accounts VALUES (%d, %d)", id, opening))
	}
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	var committed atomic.Int64
	defer writers.Wait()
	defer stop()
	for seed := range uint64(2) {
		w := workload{db: testenv.DB(t, server.URL), random: rand.New(rand.NewPCG(seed, 8)), committed: &committed}
		writers.Go(func() { w.run(ctx) })
	}

	k := newKiller(newProject(t, fmt.Sprintf(followingPlan, server.URL)))
	k.finish()
	var photographs []testenv.Read
	for round, restart := range []func(){server.Kill, func() { server.Restart() }, server.Kill, server.Kill} {
		if round == 1 {
			testenv.Exec(t, server.URL, "ALTER TABLE notes ADD COLUMN stars INT NOT NULL DEFAULT 3")
		}
		// The server goes away under a loader that follows it, and is killed in its turn.
		follower := k.command("run", "plan.yaml", "--follow", "--every", "50ms")
		check(t, follower.Start())
		time.Sleep(time.Duration(float64(k.span) * (1 + k.random.Float64())))
		restart()
		_, _ = follower.Process.Kill(), follower.Wait()
		for range 5 {
			k.kill()
			photographs = append(photographs, testenv.Read{Table: k.photograph("bank.accounts")})
		}
	}
	stop()
	writers.Wait()
	k.finish()
	k.expect(0, "verify", "plan.yaml")

	t.Logf("killed %d runs during %d transactions", k.hits, committed.Load())
	if k.hits == 0 || committed.Load() < 50 {
		t.Error("too little happened to tell")
	}
	for i, table := range testenv.DeltaReads(t, photographs...) {
		total := 0
		for _, row := range lines(table) {
			_, balance, _ := strings.Cut(row, ",")
			n, _ := strconv.Atoi(balance)
			total += n
		}
		if total != accounts*opening {
			t.Errorf("after kill %d the balances add up to %d, so a transaction is there in part", i+1, total)
		}
	}
}
