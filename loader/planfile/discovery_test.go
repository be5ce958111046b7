package planfile_test

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/loader/planfile"
	"github.com/lakelift/lakelift/schema"
)

func discover(t *testing.T, address string) (plan string, variables []string) {
	t.Helper()
	var text strings.Builder
	variables, err := planfile.WriteDiscovery(&text, address, connector.Discovery{Name: "shop", Tables: []connector.DiscoveredTable{
		{Table: schema.Table{Name: "orders", Datasets: []schema.Dataset{{Table: "orders"}}}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return text.String(), variables
}

func TestDiscoveredPlanHoldsNoSecret(t *testing.T) {
	for address, want := range map[string]string{
		"db://app:hunter2@db/shop":                "db://app:${SHOP_PASSWORD}@db/shop",
		"db://app:a@b/c?d#hunter2@db/shop?tls=no": "db://app:${SHOP_PASSWORD}@db/shop?tls=no",
		"db://db/shop?OS_PASS=hunter2":            "db://db/shop?OS_PASS=${SHOP_OS_PASS}",
		"db://db/shop?os_hash=hunter2":            "db://db/shop?os_hash=${SHOP_OS_HASH}",
		"db://db/shop?wallet_password=hunter2":    "db://db/shop?wallet_password=${SHOP_WALLET_PASSWORD}",
		"db://app@db/shop?password=hunter2&a=b":   "db://app@db/shop?password=${SHOP_PASSWORD}&a=b",
		"db://db:5432/shop?token=hunter2":         "db://db:5432/shop?token=${SHOP_TOKEN}",
		"db://app:${MINE}@db/shop":                "db://app:${MINE}@db/shop",
		"db://app@db:3306/shop":                   "db://app@db:3306/shop",
	} {
		plan, variables := discover(t, address)
		if !strings.Contains(plan, "  shop: "+want+"\n") || len(variables) != strings.Count(want, "${") {
			t.Errorf("%s needs %q and became\n%s", address, variables, plan)
		}
	}
}

func TestDiscoveredPlanOpensTheSameSource(t *testing.T) {
	text, _ := discover(t, "db://"+url.UserPassword("app", password).String()+"@db/shop")
	plan, _ := open(t, text)
	u, err := url.Parse(plan.Sources["shop"].(*source).url)
	equal(t, err, nil)
	equal(t, u.User, url.UserPassword("app", password))

	text, _ = discover(t, "./my inbox: #1")
	plan, _ = open(t, text)
	folder, _ := filepath.Abs("my inbox: #1")
	equal(t, plan.Sources["shop"].(*source).url, folder)
}

func TestDiscoveredNamesStayText(t *testing.T) {
	pieces := []string{"null", "~", "no", "007", "${HOME}", "$", "{", "}", "[", ", ", ": ", " #", "\n", "\r", "\u0085", "\u2028", "\x00", "'", `"`, `\`, "*", "é", "a", "${a", "f(1"}
	name := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 5), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		column, cursor := name.Draw(t, "column"), name.Draw(t, "cursor")
		table := schema.Table{Name: "null", Key: []string{column}, Columns: []schema.Column{{Name: column, Type: schema.Decimal(12, 2)}}}
		table.Datasets = []schema.Dataset{{Table: name.Draw(t, "table")}}
		var text strings.Builder
		_, err := planfile.WriteDiscovery(&text, "db://db/shop", connector.Discovery{Name: name.Draw(t, "database"), Tables: []connector.DiscoveredTable{{
			Table: table, Columns: table.Columns, Cursors: []string{cursor},
			ForeignKeys: []connector.ForeignKey{{Columns: table.Key, Parent: "not " + column, ParentColumns: table.Key}},
		}}})
		if err != nil {
			t.Fatal(err)
		}

		// The user takes up the cursor that was offered.
		plan, err := newReader().Parse("plan.yaml", []byte(strings.Replace(text.String(), "# cursor:", "cursor:", 1)))
		if err != nil {
			t.Fatalf("%v\n%s", err, &text)
		}
		table.Datasets[0].Source, table.Datasets[0].Cursor = plan.Schemas[0].Name, cursor
		equal(t, plan.Schemas[0].Tables, []schema.Table{table})
	})
}
