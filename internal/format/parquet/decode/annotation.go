package decode

// logicalKind numbers the members of Parquet's LogicalType union.
type logicalKind int

const (
	logicalNone      logicalKind = 0
	logicalString    logicalKind = 1
	logicalMap       logicalKind = 2
	logicalList      logicalKind = 3
	logicalEnum      logicalKind = 4
	logicalDecimal   logicalKind = 5
	logicalDate      logicalKind = 6
	logicalTime      logicalKind = 7
	logicalTimestamp logicalKind = 8
	logicalInterval  logicalKind = 9
	logicalInteger   logicalKind = 10
	logicalNull      logicalKind = 11
	logicalJSON      logicalKind = 12
	logicalUUID      logicalKind = 14
	logicalFloat16   logicalKind = 15
)

const (
	unitMillis = iota + 1
	unitMicros
	unitNanos
)

// annotation says what a physical value means, whether the file gives a logical type or only the older converted type.
type annotation struct {
	kind             logicalKind
	precision, scale int
	unit             int
	utc              bool
	bits             int
	unsigned         bool
	// converted marks a timestamp that has only a converted type, which cannot say that it has no zone.
	converted bool
}

func parseLogicalType(t *thrift) annotation {
	var a annotation
	t.fields(func(member int) {
		a.kind = logicalKind(member)
		t.fields(func(id int) {
			temporal := a.kind == logicalTime || a.kind == logicalTimestamp
			switch {
			case a.kind == logicalDecimal && id == 1:
				a.scale = t.int()
			case a.kind == logicalDecimal && id == 2:
				a.precision = t.int()
			case temporal && id == 1:
				a.utc = t.bool()
			case temporal && id == 2:
				a.unit = parseUnion(t)
			case a.kind == logicalInteger && id == 1:
				a.bits = t.int()
			case a.kind == logicalInteger && id == 2:
				a.unsigned = !t.bool()
			}
		})
	})
	return a
}

// convertedTypes has the meaning of each ConvertedType that changes how a value is read.
var convertedTypes = map[int]annotation{
	0:  {kind: logicalString},
	1:  {kind: logicalMap},
	2:  {kind: logicalMap},
	3:  {kind: logicalList},
	4:  {kind: logicalEnum},
	5:  {kind: logicalDecimal},
	6:  {kind: logicalDate},
	7:  {kind: logicalTime, unit: unitMillis},
	8:  {kind: logicalTime, unit: unitMicros},
	9:  {kind: logicalTimestamp, unit: unitMillis, utc: true, converted: true},
	10: {kind: logicalTimestamp, unit: unitMicros, utc: true, converted: true},
	11: {kind: logicalInteger, bits: 8, unsigned: true},
	12: {kind: logicalInteger, bits: 16, unsigned: true},
	13: {kind: logicalInteger, bits: 32, unsigned: true},
	14: {kind: logicalInteger, bits: 64, unsigned: true},
	19: {kind: logicalJSON},
	21: {kind: logicalInterval},
}
