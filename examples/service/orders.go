package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"strconv"

	"github.com/lakelift/lakelift/ddm"
	"github.com/lakelift/lakelift/storage"
)

// orders answers with an order and its customer's name, from memory.
type orders struct{ store *ddm.Store }

func (o orders) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		http.Error(w, "an order's id is a number", http.StatusBadRequest)
		return
	}
	switch order, err := o.find(r.Context(), id); {
	case errors.Is(err, ddm.ErrNoRow) || errors.Is(err, storage.ErrNotFound):
		http.Error(w, "there is no such order", http.StatusNotFound)
	case err != nil:
		log.Print(err)
		http.Error(w, "the order could not be read", http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(order) // the client has left
	}
}

// find reads the order and the customer from one snapshot, so they belong
// together even while a load commits.
func (o orders) find(ctx context.Context, id int64) (map[string]any, error) {
	snapshot, err := o.store.Snapshot(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	table, err := snapshot.Table(ctx, "sales.orders")
	if err != nil {
		return nil, err
	}
	row, err := table.Lookup(ctx, id)
	if err != nil {
		return nil, err
	}
	order := map[string]any{}
	for _, column := range []string{"id", "status", "customer.name"} {
		if order[column], err = row.Value(ctx, column); err != nil {
			return nil, err
		}
	}
	return order, nil
}
