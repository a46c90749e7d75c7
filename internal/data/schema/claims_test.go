package schema_test

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
)

func TestEssence(t *testing.T) {
	// The names of a group mean the same, and those of two groups do not.
	groups := []string{
		"Order Date|orderDate|order-date|order - date|ORDER.DATE|\ufefforder_date:", "Price (USD)|price_usd|Price(US)-D", "Price|_price", "Price ($)|price $", "Price (€)",
		"1", "+1", "-1| -1", "temp 5|temp-5", "temp -5|temp_-5", "A", "A-", "A+", "C", "C#", "C++", "m²", "m³", "<5", ">5",
		"PM2.5|pm2_5", "PM25|pm_25", "%", "()",
	}
	seen := map[string]string{}
	for _, group := range groups {
		names := strings.Split(group, "|")
		essence := schema.Essence(names[0])
		if other, found := seen[essence]; found {
			t.Errorf("%q is taken for %q", group, other)
		}
		seen[essence] = group
		for _, name := range names {
			if schema.Essence(name) != essence {
				t.Errorf("%q is not taken for %q", name, names[0])
			}
		}
	}
}
