package postgres_test

import (
	"testing"
)

const ab = `sql CREATE TABLE t (id int PRIMARY KEY, at int, a text, b text); INSERT INTO t VALUES (1, 1, 'a1', 'b1'), (2, 2, 'a2', 'b2')
`

func TestColumnsComeGoAndAreRenamed(t *testing.T) {
	playAll(t, map[string]string{
		"both: an upsert fills old rows, and keeps what was dropped": ab + `
			UPSERT --order-by at => read 2
			sql ALTER TABLE t DROP b; UPDATE t SET at = 3 WHERE id = 2
			UPSERT --order-by at => read 1
			sql ALTER TABLE t ADD tier text NOT NULL DEFAULT 'std'
			UPSERT --order-by at => stops & --evolve
			UPSERT --order-by at EVOLVE --missing null => read 2 & added column tier & whole source
			rows 1,1,"a1","b1","std" 2,3,"a2",null,"std"
			UPSERT --order-by at EVOLVE => no_changes
			sql ALTER TABLE t DROP a; ALTER TABLE t ADD a text DEFAULT 'new'
			UPSERT => read 2
			rows 1,1,"new","b1","std" 2,3,"new",null,"std"`,
		"both: only changed rows lose a dropped column's values": ab + `
			UPSERT => read 2
			sql ALTER TABLE t DROP b; UPDATE t SET at = 3 WHERE id = 1
			UPSERT --missing fail => stops & "b"
			UPSERT => committed
			rows 1,3,"a1",null 2,2,"a2","b2"
			sql ALTER TABLE t DROP a; UPDATE t SET at = 4 WHERE id = 2
			UPSERT --missing keep => committed
			rows 1,3,"a1",null 2,4,"a2","b2"`,
		"an append doubles nothing": ab + `
			APPEND => read 2
			sql ALTER TABLE t ADD c int DEFAULT 7, DROP b
			APPEND EVOLVE => read 0 & added column c & NULL in the rows
			sql INSERT INTO t VALUES (3, 2)
			APPEND EVOLVE => read 1
			rows 1,1,"a1","b1",null 2,2,"a2","b2",null 3,2,null,null,7`,
		"both: renames, also of the key and the cursor": ab + `
			UPSERT --order-by at => read 2
			sql ALTER TABLE t RENAME id TO no; ALTER TABLE t RENAME at TO "seenAt"; ALTER TABLE t RENAME a TO c
			UPSERT --order-by at => stops & "a" to "c" & --evolve
			UPSERT --order-by at EVOLVE => read 0 & renamed column a to c
			sql UPDATE t SET "seenAt" = 3, c = 'c1' WHERE no = 1
			UPSERT --order-by at --type a=string => read 1
			sql INSERT INTO t VALUES (3, 3)
			--source-table t --cursor seenAt --mode upsert --key no => read 1
			columns no int, seen_at int, c string, b string
			rows 1,3,"c1","b1" 2,2,"a2","b2" 3,3,null,null`,
		"renames under an append and an overwrite": ab + `
			APPEND --partition-by bucket(2,at) => read 2
			sql ALTER TABLE t RENAME id TO no; ALTER TABLE t RENAME at TO seen; INSERT INTO t VALUES (3, 2)
			--source-table t --cursor seen --partition-by bucket(2,seen) EVOLVE => read 1
			sql ALTER TABLE t RENAME seen TO met; INSERT INTO t VALUES (4, 4)
			COPY EVOLVE => read 4 & renamed column seen to met
			sql INSERT INTO t VALUES (5, 4)
			APPEND --partition-by bucket(2,at) => read 1`,
		"both: a swap, and a new column in the place of an old": ab + `
			UPSERT => read 2
			sql ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b; INSERT INTO t VALUES (3, 3, 'a3', 'b3')
			UPSERT => stops & --rename b=a --rename a=b
			UPSERT EVOLVE => read 1
			columns id int, at int, b string, a string
			rows 1,1,"a1","b1" 2,2,"a2","b2" 3,3,"a3","b3"
			sql ALTER TABLE t DROP a; ALTER TABLE t RENAME b TO a; ALTER TABLE t ADD b int DEFAULT 0
			UPSERT EVOLVE => read 3
			columns id int, at int, a string, a_dropped string, b int
			rows 1,1,"a1","b1",0 2,2,"a2","b2",0 3,3,"a3","b3",0`,
		"both: dropped, and added again for other values": ab + `
			UPSERT => read 2
			sql ALTER TABLE t DROP a; ALTER TABLE t ADD a bool DEFAULT true
			UPSERT => stops & --evolve
			UPSERT EVOLVE => read 2 & renamed column a to a_dropped
			UPSERT EVOLVE => no_changes
			rows 1,1,"a1","b1",true 2,2,"a2","b2",true`,
		"a query is the same source each night": ab + `
			--query SELECT * FROM t WHERE at = 1 --mode upsert --key id => read 1
			sql ALTER TABLE t DROP b; ALTER TABLE t RENAME a TO c
			--query SELECT * FROM t WHERE at = 2 --mode upsert --key id EVOLVE => renamed column a to c
			--query SELECT id, at FROM t --mode upsert --key id => stops & --missing`,
		"the table may keep its name": ab + `
			UPSERT => read 2
			sql ALTER TABLE t RENAME a TO c; INSERT INTO t VALUES (3, 3, 'a3')
			UPSERT --rename c=a EVOLVE => read 1
			columns id int, at int, a string, b string`,
		"a restore renumbers columns and renames none": ab + `
			UPSERT => read 2
			sql CREATE TABLE u AS SELECT id, at, b FROM t; DROP TABLE t; ALTER TABLE u RENAME TO t; INSERT INTO t VALUES (3, 3, 'b3')
			--source-table t --mode upsert --key id EVOLVE => read 3
			rows 1,1,null,"b1" 2,2,null,"b2" 3,3,null,"b3"`,
		"one table under several names, and another table": ab + `
			UPSERT => read 2
			sql CREATE SCHEMA app; ALTER TABLE t SET SCHEMA app; ALTER TABLE app.t DROP b; ALTER TABLE app.t RENAME a TO c
			--source-table app.t --mode upsert --key id EVOLVE => renamed column a to c
			sql CREATE TABLE u AS SELECT id, at FROM app.t
			--source-table u --mode upsert --key id => stops & --missing`,
	})
}

func TestTypesFollowTheSource(t *testing.T) {
	playAll(t, map[string]string{
		"both: in an upsert": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, code int, price numeric(4,1), day date); INSERT INTO t VALUES (1, 1, 7, 1.5, '2026-01-02')
			UPSERT => read 1
			sql ALTER TABLE t ALTER id TYPE bigint, ALTER code TYPE text, ALTER price TYPE numeric(9,3), ALTER day TYPE timestamp; INSERT INTO t VALUES (2, 2, '8')
			UPSERT => read 2
			sql INSERT INTO t VALUES (3, 3, '007', 1.125)
			UPSERT --max-bad-rows 5 => stops & 007 & --evolve
			UPSERT EVOLVE => read 1
			columns id long, at int, code string, price decimal(9,3), day timestamp
			rows 1,1,"7",1.500,"2026-01-02T00:00:00" 2,2,"8",null,null 3,3,"007",1.125,null`,
		"both: old values that do not convert": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, code text, n bigint); INSERT INTO t VALUES (1, 1, '007', 5000000000)
			APPEND => read 1
			sql DELETE FROM t; ALTER TABLE t ALTER code TYPE int USING code::int, ALTER n TYPE int; INSERT INTO t VALUES (2, 2, 8, 8)
			APPEND EVOLVE => stops & --type code=string --evolve & --mode overwrite
			APPEND EVOLVE --type code=string => read 1 & n stays long
			APPEND EVOLVE => no_changes
			rows 1,1,"007",5000000000 2,2,"8",8`,
		"both: a number that is narrowed": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, n numeric); INSERT INTO t VALUES (1, 1, 1.555)
			APPEND => read 1
			sql ALTER TABLE t ALTER n TYPE numeric(10,2); INSERT INTO t VALUES (2, 2, 2.25)
			APPEND EVOLVE => read 1 & n stays
			sql ALTER TABLE t ALTER n TYPE text; INSERT INTO t VALUES (3, 3, 'x')
			APPEND EVOLVE => read 1`,
		"both: a time gains a zone": `
			sql CREATE TABLE t (id int PRIMARY KEY, at timestamp); INSERT INTO t VALUES (1, '2026-01-01 10:00')
			APPEND => read 1
			sql ALTER TABLE t ALTER at TYPE timestamptz; INSERT INTO t VALUES (2, '2026-01-01 10:00')
			APPEND EVOLVE => stops & --type at=timestamp
			APPEND --type at=timestamp => read 1
			rows 1,"2026-01-01T10:00:00" 2,"2026-01-01T10:00:00"`,
		"both: an overwrite follows anything": `
			sql CREATE TABLE t (id int, at timestamp, code int); INSERT INTO t VALUES (1, '2026-01-01 10:00', 7)
			COPY => read 1
			sql ALTER TABLE t ALTER at TYPE timestamptz USING at AT TIME ZONE 'UTC', ALTER code TYPE text USING 'A' || code
			COPY => stops & --evolve
			COPY EVOLVE => read 1
			rows 1,"2026-01-01T10:00:00Z","A7"`,
		"both: PostgreSQL's own types": `
			sql CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN span AS interval
			sql CREATE TABLE t (id int2 PRIMARY KEY, at int, v varchar(2), doc text, m text, s span); INSERT INTO t VALUES (1, 1, 'ab', '[1,2]', 'calm')
			UPSERT => read 1
			sql ALTER TABLE t ALTER v TYPE varchar(4), ALTER doc TYPE jsonb USING doc::jsonb, ALTER m TYPE mood USING m::mood; INSERT INTO t VALUES (2, 2, 'abcd')
			postgres: UPSERT => stops & --evolve
			UPSERT EVOLVE => read 2
			postgres: columns id smallint, at int, v character varying(4), doc jsonb, m mood, s interval
			rows 1,1,"ab","[1, 2]","calm",null 2,2,"abcd",null,null,null`,
		"a chosen type stays": `
			sql CREATE TABLE t (id bigint, day text, n int); INSERT INTO t VALUES (1, '2026-01-02', 7)
			COPY --type id=int --type day=date --type n=string => read 1
			sql ALTER TABLE t ALTER n TYPE bigint
			COPY EVOLVE => read 1
			columns id int, day date, n string`,
		"both: so does a created one": `
			sql CREATE TABLE t (id bigint, zip text); INSERT INTO t VALUES (1, '007')
			create id int, zip int
			COPY EVOLVE => read 1
			COPY EVOLVE => read 1
			columns id int, zip int`,
		"a created type that takes none of the values": `
			sql CREATE TABLE t (at timestamp, n int); INSERT INTO t VALUES ('2026-01-01', 2)
			create at timestamptz, n date
			COPY EVOLVE => stops & --type at=timestamptz
			--source-table t --type at=timestamptz EVOLVE => stops & --type n=int --evolve
			--source-table t --type at=timestamptz --type n=int EVOLVE => read 1
			columns at timestamptz, n int`,
		"an option for the old type alters nothing": `
			sql CREATE TABLE t (id int, zip int); INSERT INTO t VALUES (1, 7)
			COPY --type zip=long => read 1
			sql ALTER TABLE t ALTER zip TYPE text USING '00' || zip
			COPY --type zip=long EVOLVE => stops & --type zip=string --evolve
			COPY --type zip=string EVOLVE => read 1
			rows 1,"007"`,
		"a table with no record follows when it must": `
			--query SELECT 1 AS id, 7 AS zip, 8 AS n, date '2026-01-02' AS day => read 1
			sql CREATE TABLE t (id bigint, zip text, n text, day text); INSERT INTO t VALUES (2, '007', 'A8', '2026-01-03')
			--source-table t => stops & 007 & --evolve
			--source-table t EVOLVE => read 1
			columns id long, zip string, n string, day date
			rows 1,"7","8","2026-01-02" 2,"007","A8","2026-01-03"`,
		"the cursor and the key of an append": `
			sql CREATE TABLE t (id int PRIMARY KEY, at date); INSERT INTO t VALUES (1, '2026-01-02')
			APPEND => read 1
			sql ALTER TABLE t ALTER at TYPE timestamp, ALTER id TYPE text; INSERT INTO t VALUES ('A2', '2026-01-02')
			APPEND EVOLVE => read 1
			sql UPDATE t SET id = '2' WHERE id = 'A2'; ALTER TABLE t DROP at; ALTER TABLE t ADD at timestamp DEFAULT '2026-02-01'
			APPEND EVOLVE => stops & could double
			rows "1","2026-01-02T00:00:00" "A2","2026-01-02T00:00:00"`,
		"the cursor of an upsert": ab + `
			UPSERT => read 2
			sql ALTER TABLE t ALTER at TYPE numeric(3,2) USING at / 10.0; INSERT INTO t VALUES (3, 0.3)
			UPSERT EVOLVE => read 3
			UPSERT EVOLVE => no_changes
			sql ALTER TABLE t ALTER at TYPE text
			UPSERT EVOLVE => stops & 10 comes before 9`,
		"both: irregular values as text": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, till timestamptz, day date, clock time, n numeric(3,1), list int[], days date[])
			sql INSERT INTO t VALUES (1, 1, '2026-01-02 10:00Z', '2026-01-02', '10:00', 1.5, '{1,2}', '{2026-01-02}')
			UPSERT => read 1
			sql INSERT INTO t VALUES (2, 2, 'infinity', '-infinity', '24:00', 'NaN', '{{1},{2}}', '{infinity}')
			sql INSERT INTO t SELECT 3, 3, till, day, clock, n, list, days FROM t WHERE id = 1
			UPSERT => stops & --type till=string --evolve
			UPSERT EVOLVE --type till=string --type day=string --type clock=string --type n=string --type list=string --type days=list<string> => committed
			UPSERT EVOLVE => no_changes
			rows 1,1,"2026-01-02T10:00:00Z","2026-01-02","10:00:00","1.5","[1,2]",["2026-01-02"] 2,2,"infinity","-infinity","24:00:00","NaN","{{1},{2}}",["infinity"] 3,3,"2026-01-02T10:00:00Z","2026-01-02","10:00:00","1.5","[1,2]",["2026-01-02"]`,
	})
}

func TestPlainNumericIsANumber(t *testing.T) {
	playAll(t, map[string]string{
		"both: keys and order": `
			sql CREATE TABLE t (id numeric, ver numeric, list numeric[]); INSERT INTO t VALUES (1.0, 9, '{1}')
			--source-table t --mode upsert --key id --order-by ver => read 1
			sql UPDATE t SET id = 1.00, ver = 10, list = '{1.25}'
			--source-table t --mode upsert --key id --order-by ver => read 1
			iceberg: columns id decimal(38,1), ver decimal(38,0), list list<decimal(38,2)>
			iceberg: rows 1.0,10,[1.25]
			postgres: columns id numeric, ver numeric, list numeric[]
			postgres: rows "1.0","10",["1.25"]`,
		"the scale grows past the sample, and under a cursor": `
			sql CREATE TABLE t AS SELECT i AS id, i::numeric AS at FROM generate_series(1, 10001) i; INSERT INTO t VALUES (0, 10001.5)
			--query SELECT * FROM t --cursor at --key id => read 10002
			columns id int, at decimal(38,1)
			sql INSERT INTO t VALUES (-1, 10001.5), (-2, 10001.75)
			--query SELECT * FROM t --cursor at --key id => read 2 & decimal(38,1) to decimal(38,2)`,
		"what no decimal holds": `
			sql CREATE TABLE t (a numeric, b numeric, c numeric(50,0)); INSERT INTO t VALUES ('NaN', 1.000000000000000000000000000000, 1e39)
			--source-table t --mode upsert --key a => stops & as text & NaN & --type 'a=decimal(38,0)'
			--source-table t => read 1 & a is a string & c is a string
			sql UPDATE t SET b = 1e20
			--source-table t => read 1 & decimal(38,30) to decimal(38,17)
			sql UPDATE t SET b = 'NaN'
			--source-table t --max-bad-rows 1 => stops & --type b=string --evolve
			--source-table t --type b=string EVOLVE => read 1`,
		"both: an old table holds them as text": `
			--query SELECT 1 AS id, '9.25' AS ver => read 1
			sql CREATE TABLE t (id int, ver numeric); INSERT INTO t VALUES (2, 10)
			--source-table t EVOLVE => read 1
			sql UPDATE t SET id = 1
			--source-table t --mode upsert --key id --order-by ver => stops & --type 'ver=decimal(38,2)' --evolve & loader table alter shop.t --retype
			--source-table t --mode upsert --key id --order-by ver --type ver=decimal(38,2) EVOLVE => read 1
			rows 1,10.00 2,10.00`,
		"both: a bounded numeric becomes plain": `
			sql CREATE TABLE t (p numeric(3,1), n int); INSERT INTO t VALUES (1.5, 1)
			--source-table t => read 1
			sql ALTER TABLE t ALTER p TYPE numeric, ALTER n TYPE numeric; UPDATE t SET p = 100.25, n = 0.5
			--source-table t => stops & --evolve
			--source-table t EVOLVE => read 1
			iceberg: rows 1.50,1.0 100.25,0.5
			postgres: columns p numeric, n numeric`,
	})
}
