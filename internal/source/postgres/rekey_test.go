package postgres_test

import (
	"fmt"
	"testing"
)

func TestAMigrationThatComputesValuesAnew(t *testing.T) {
	const whole = "--source-table t --mode upsert --key id"
	playAll(t, map[string]string{
		"an upsert reads them again": `
			sql CREATE TABLE t (id int, at int, n int, v varchar(9), c time) PARTITION BY LIST (at); CREATE TABLE p PARTITION OF t DEFAULT
			sql INSERT INTO t VALUES (1, 1, 150, 'abc', '10:00:00.6'), (2, 2, 0, '', NULL)
			UPSERT => read 2
			sql ALTER TABLE t ALTER v TYPE varchar(2) USING left(v, 2), ALTER c TYPE time(0)
			UPSERT EVOLVE => read 2 & new values in v, c
			sql ALTER TABLE t ALTER n TYPE bigint USING n * 10
			UPSERT EVOLVE => read 2
			sql ALTER TABLE t ALTER n TYPE bigint USING n * 2
			UPSERT => read 2
			rows 1,1,3000,"ab","10:00:01" 2,2,0,"",null
			sql VACUUM FULL t
			UPSERT => no_changes`,
		"both: the key of an upsert": ab + `
			UPSERT => read 2
			sql ALTER TABLE t ALTER id TYPE text USING 'A' || id
			UPSERT EVOLVE => stops & could double & --mode overwrite --evolve & loader checkpoint set
			` + whole + ` EVOLVE => stops & could double
			COPY EVOLVE => read 2
			UPSERT => committed
			sql ALTER TABLE t ALTER id TYPE text USING replace(id, 'A1', 'B1')
			UPSERT => stops & could double
			confirm 2
			UPSERT => committed`,
		"both: a key that keeps its values, among deletes and inserts": ab + `
			UPSERT => read 2
			sql DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 3), (4, 4); ALTER TABLE t ALTER id TYPE numeric(9,1)
			UPSERT EVOLVE => read 3
			sql ALTER TABLE t ALTER id TYPE text
			UPSERT EVOLVE => read 3
			rows "1.0",1,"a1","b1" "2.0",2,"a2","b2" "3.0",3,null,null "4.0",4,null,null`,
		"a key without a cursor": ab + whole + ` => read 2
			sql ALTER TABLE t ALTER id TYPE int USING id + 10
			` + whole + ` => stops & could double & --type id=int
			` + whole + ` --type id=int => read 2
			sql ALTER TABLE t DROP id; ALTER TABLE t ADD id int; UPDATE t SET id = at + 20
			` + whole + ` => stops & could double`,
		"one key among many": `
			sql CREATE TABLE t AS SELECT n AS id, n AS at FROM generate_series(1, 12000) n
			UPSERT => read 12000
			sql ALTER TABLE t ALTER id TYPE bigint USING CASE id WHEN 11000 THEN 0 ELSE id END
			UPSERT EVOLVE => stops & could double`,
		"a few text keys, without a cursor": `
			sql CREATE TABLE t (id text); INSERT INTO t VALUES ('a'), ('b'), ('C')
			` + whole + ` => read 3
			sql ALTER TABLE t ALTER id TYPE text USING trim(id); INSERT INTO t VALUES ('d')
			` + whole + ` => read 4
			sql ALTER TABLE t ALTER id TYPE text USING lower(id)
			` + whole + ` => stops & could double`,
		"a key that loses its padding": `
			sql CREATE TABLE t (id char(4), at int); INSERT INTO t VALUES ('x', 1), ('full', 2)
			UPSERT => read 2
			sql ALTER TABLE t ALTER id TYPE varchar(10)
			UPSERT EVOLVE => stops & could double`,
		"an order that is lowered": ab + `
			sql ALTER TABLE t ADD seq int; UPDATE t SET seq = 10 * id
			UPSERT --order-by seq => read 2
			sql ALTER TABLE t ALTER seq TYPE bigint
			UPSERT --order-by seq EVOLVE => read 2
			sql ALTER TABLE t ALTER seq TYPE bigint USING seq - 1, ADD tier int DEFAULT 1
			UPSERT --order-by seq EVOLVE => stops & could lose & --mode overwrite`,
		"an order that is also the cursor": `
			sql CREATE TABLE t (id int PRIMARY KEY, at timestamp); INSERT INTO t VALUES (1, '2026-01-01 12:00')
			UPSERT --order-by at => read 1
			sql ALTER TABLE t ALTER at TYPE timestamptz USING at AT TIME ZONE 'Pacific/Kiritimati'
			UPSERT --order-by at EVOLVE --type at=timestamp => stops & could lose & {"value": null}
			confirm null
			UPSERT --order-by at EVOLVE --type at=timestamp => read 1`,
		"both: a smallint for values that are gone": ab + `
			sql ALTER TABLE t ADD n int DEFAULT 100000
			UPSERT => read 2
			sql UPDATE t SET n = 1; ALTER TABLE t ALTER n TYPE smallint
			UPSERT EVOLVE => read 2
			UPSERT EVOLVE => no_changes`,
		"a cursor that is rounded": `
			sql CREATE TABLE t (id int PRIMARY KEY, at timestamp); INSERT INTO t VALUES (1, '2026-01-01 00:00:00.6')
			APPEND => read 1
			sql ALTER TABLE t ALTER at TYPE timestamp(0)
			APPEND EVOLVE => stops & could double`,
		"the cursor of an append": ab + `
			APPEND --lookback 5 => read 2
			sql DELETE FROM t WHERE id = 1; ALTER TABLE t ALTER id TYPE bigint; INSERT INTO t VALUES (3, 3)
			APPEND --lookback 5 EVOLVE => read 1
			sql ALTER TABLE t ALTER at TYPE bigint USING at * 1000
			APPEND --lookback 5 EVOLVE => stops & could double`,
	})
}

func TestARenamedValueOfAnEnum(t *testing.T) {
	const moods = `sql CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN own AS mood; CREATE TABLE t (id int PRIMARY KEY, at int, m own, ms mood[])
		sql INSERT INTO t VALUES (1, 1, 'sad', '{sad}'), (2, 2, 'glad', NULL)
		`
	playAll(t, map[string]string{
		"an upsert reads the old rows again": moods + `UPSERT => read 2
			sql ALTER TYPE mood ADD VALUE 'calm' BEFORE 'sad'
			UPSERT => read 0
			sql ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'
			UPSERT => read 2 & new values in m, ms
			rows 1,1,"blue",["blue"] 2,2,"glad",null
			UPSERT => no_changes`,
		"an append says so": moods + `APPEND => read 2
			sql ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'
			APPEND => read 0 & values of column m, and the rows that were appended before keep`,
		"in the key of an append": moods + `sql ALTER TABLE t DROP id, ADD PRIMARY KEY (m)
			APPEND => read 2
			sql ALTER TYPE mood RENAME VALUE 'glad' TO 'merry'
			APPEND => stops & could double`,
		"in the key of an upsert": moods + `--source-table t --mode upsert --key m => read 2
			sql ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'
			--source-table t --mode upsert --key m => stops & could double`,
	})
}

func TestASourceThatIsMadeAgain(t *testing.T) {
	const times = `sql CREATE TABLE t (id int PRIMARY KEY, at date, n int); INSERT INTO t VALUES (1, '2026-01-01', 100), (2, '2026-01-02', 200)
		`
	const rebuilt = `sql CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u SELECT %s FROM t; DROP TABLE t; ALTER TABLE u RENAME TO t
		`
	const view = "--source-table v --cursor at --mode upsert --key id"
	playAll(t, map[string]string{
		"an upsert reads it again": times + "UPSERT => read 2\n" + fmt.Sprintf(rebuilt, "id, at, n / 100") + `UPSERT => read 2 & made again
			rows 1,"2026-01-01",1 2,"2026-01-02",2
			UPSERT => no_changes`,
		"with other keys": times + "UPSERT => read 2\n" + fmt.Sprintf(rebuilt, "id + 10, at, n") + "UPSERT => stops & could double",
		"with one night's rows": times + "UPSERT => read 2\n" + fmt.Sprintf(rebuilt, "id + 10, at + 5, n") + "UPSERT => read 2\n" +
			fmt.Sprintf(rebuilt, "id + 10, at + 1, n") + "UPSERT => read 2",
		"an append learns the new numbers": times + "APPEND => read 2\n" + fmt.Sprintf(rebuilt, "*") + `APPEND => read 0
			APPEND => no_changes
			sql ALTER TABLE t RENAME n TO m; ALTER TABLE t RENAME at TO seen
			APPEND EVOLVE => read 0 & renamed column n to m`,
		"an append waits for the rows": times + `APPEND => read 2
			sql ALTER TABLE t RENAME TO u; CREATE TABLE t (LIKE u INCLUDING ALL)
			APPEND => no_changes
			sql INSERT INTO t TABLE u
			APPEND => read 0`,
		"a view": times + `sql CREATE VIEW v AS TABLE t
			` + view + ` => read 2
			sql DROP VIEW v; CREATE VIEW v AS TABLE t
			` + view + ` => read 0
			sql DROP VIEW v; ALTER TABLE t ALTER n TYPE int USING n / 100; CREATE VIEW v AS TABLE t
			` + view + ` => read 2
			rows 1,"2026-01-01",1 2,"2026-01-02",2`,
	})
}

func TestKeysThatMove(t *testing.T) {
	playAll(t, map[string]string{
		"a key that hands its name on": ab + `
			UPSERT => read 2
			sql ALTER TABLE t RENAME id TO legacy; ALTER TABLE t ADD id int; UPDATE t SET id = legacy + 10
			UPSERT EVOLVE => stops & "id" to "legacy"
			--source-table t --cursor at --mode upsert --key legacy EVOLVE => read 2
			rows 1,1,"a1","b1",11 2,2,"a2","b2",12`,
		"both: a key that hands its name on later": ab + `
			UPSERT => read 2
			sql ALTER TABLE t RENAME id TO pk
			UPSERT EVOLVE => renamed column id to pk
			sql ALTER TABLE t ADD id text DEFAULT 'k'
			UPSERT EVOLVE => stops & "id" to "pk"
			--source-table t --cursor at --mode upsert --key pk EVOLVE => read 2
			rows 1,1,"a1","b1","k" 2,2,"a2","b2","k"`,
		"other options whose column hands its name on": ab + `
			UPSERT => read 2
			sql ALTER TABLE t RENAME a TO c; UPDATE t SET at = 3 WHERE id = 2
			UPSERT EVOLVE --delete-when a=a2 => renamed column a to c
			sql ALTER TABLE t ADD a text
			UPSERT EVOLVE --order-by a => stops & "a" to "c" & --order-by
			UPSERT EVOLVE --update-columns a => stops & --update-columns
			UPSERT EVOLVE --delete-when a=a1 => stops & --delete-when
			rows 1,1,"a1","b1"`,
		"a primary key that gains a column": ab + `
			UPSERT => read 2
			sql ALTER TABLE t ADD shop int DEFAULT 1, DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, shop)
			UPSERT EVOLVE => stops & gained column "shop"
			confirm 2
			UPSERT EVOLVE => committed
			UPSERT EVOLVE => no_changes`,
		"both: an old key that becomes optional": ab + `
			UPSERT => read 2
			sql ALTER TABLE t DROP CONSTRAINT t_pkey; ALTER TABLE t RENAME id TO legacy
			sql ALTER TABLE t ALTER legacy DROP NOT NULL, ADD id serial PRIMARY KEY; INSERT INTO t (at) VALUES (3)
			COPY --key id EVOLVE => read 3
			UPSERT EVOLVE => committed
			rows 1,1,"a1","b1",1 2,2,"a2","b2",2 null,3,null,null,3`,
		"both: a key that gains a column": ab + `
			UPSERT => read 2
			sql ALTER TABLE t ADD shop int DEFAULT 1
			UPSERT --key shop EVOLVE => stops & would double
			UPSERT EVOLVE => read 2
			sql UPDATE t SET at = 3
			UPSERT --key shop => read 2
			sql ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 4, 'a', 'b', 2)
			UPSERT --key shop => read 1
			rows 1,3,"a1","b1",1 1,4,"a","b",2 2,3,"a2","b2",1`,
		"both: the key moves to another column": ab + `
			UPSERT => read 2
			sql ALTER TABLE t ADD wide bigint; UPDATE t SET wide = id
			UPSERT EVOLVE => read 2
			sql ALTER TABLE t DROP id; ALTER TABLE t RENAME wide TO id; INSERT INTO t VALUES (3, 'a3', 'b3', 3)
			UPSERT EVOLVE => read 3
			rows 1,1,"a1","b1",1 2,2,"a2","b2",2 null,3,"a3","b3",3
			postgres: sql INSERT INTO shop.t (id) VALUES (3) ON CONFLICT (id) DO NOTHING
			sql ALTER TABLE t DROP id; INSERT INTO t VALUES (4, 'a4', 'b4')
			--source-table t --cursor at --mode upsert --key a EVOLVE => committed
			rows 1,1,"a1","b1",1 2,2,"a2","b2",2 null,3,"a3","b3",3 null,4,"a4","b4",null
			sql ALTER TABLE t DROP a
			COPY --key b EVOLVE => read 4`,
		"another column takes the cursor's place, and the key's": ab + `
			sql ALTER TABLE t ADD seen int DEFAULT 0, ADD no int
			UPSERT => read 2
			sql ALTER TABLE t DROP at; ALTER TABLE t RENAME seen TO at; UPDATE t SET at = 1, a = 'new'
			UPSERT EVOLVE => read 2
			rows 1,1,"new","b1",1,null 2,2,"new","b2",1,null
			sql UPDATE t SET no = id; ALTER TABLE t DROP id; ALTER TABLE t RENAME no TO id
			UPSERT EVOLVE => stops & could double`,
	})
}
