package e2e

import "testing"

func onBothTargets(t *testing.T, test func(s *site)) {
	t.Parallel()
	siteKinds{"Iceberg": onLake, "PostgreSQL": onPostgres}.each(t, func(t *testing.T, newSite func(*testing.T) *site) { test(newSite(t)) })
}

func TestColumnsThatAnUpsertLacks(t *testing.T) {
	onBothTargets(t, func(s *site) {
		s.load(s.file("a.csv", "id,name,n", "1,a,1", "2,b,2"), "--schema", "id long, name string not null, n long")
		names := s.file("names.csv", "id,name", "1,c")
		s.loading(upsertByID+names).exits(1, "--missing keep", "--missing null")
		s.loading(upsertByID+"--missing null "+s.file("n.csv", "id,n", "1,3")).exits(1, "required", "--missing keep")

		sparse := s.file("b.jsonl", `{"id":1,"n":4}`, `{"id":2,"n":null}`, `{"id":"bad"}`, `{"id":3,"name":"d"}`, `{"id":3,"n":5}`)
		s.load(upsertByID+"--missing keep --max-bad-rows 1", sparse, names)
		s.wantRows(`1, "c", 4`, `2, "b", NULL`, `3, "d", 5`)
		s.loading(upsertByID+"--missing keep "+s.file("new.csv", "id,n", "4,6")).exits(1, "name")
		s.load(upsertByID + "--missing null " + names)
		s.wantRows(`1, "c", NULL`, `2, "b", NULL`, `3, "d", 5`)
	})
}

func TestAnAddedColumnStaysAmongTheUpdateColumns(t *testing.T) {
	onBothTargets(t, func(s *site) {
		const nightly = upsertByID + "--evolve --update-columns v "
		s.load(s.file("a.csv", "id,v,old", "1,1,x", "2,1,x"))
		s.load(nightly + s.file("b.csv", "id,v,old,nw", "1,2,y,p", "2,2,y,p"))
		s.load(nightly + s.file("c.csv", "id,v,old,nw", "1,3,z,q"))
		// Here v grows to a double, while the values to keep come from the table and from an earlier row.
		s.load(nightly + s.file("d.jsonl", `{"id":1,"v":4.5}`, `{"id":2,"v":5,"nw":"r"}`, `{"id":2,"v":6.5}`))
		s.load(upsertByID + "--evolve --update-columns old --missing null " + s.file("e.csv", "id,old", "2,w"))
		s.wantRows(`1, 4.5, "x", "q"`, `2, 6.5, "w", "r"`)
	})
}

func TestNullKeys(t *testing.T) {
	onBothTargets(t, func(s *site) {
		first := s.file("a.jsonl", `{"id":null,"v":"a"}`, `{"id":0,"v":"b"}`, `{"id":null,"v":"c"}`)
		s.loading(upsertByID+first).exits(1, "--null-keys match")
		s.load("--mode overwrite --key id --null-keys match " + first)
		s.wantRows(`NULL, "c"`, `0, "b"`)
		s.load(upsertByID + "--null-keys match --delete-when op=D " + s.file("b.csv", "id,v,op", ",,D"))
		s.wantRows(`0, "b"`)
	})
}
