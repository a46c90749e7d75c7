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

func convertedAnnotation(converted, precision, scale int) annotation {
	switch converted {
	case 0:
		return annotation{kind: logicalString}
	case 1, 2:
		return annotation{kind: logicalMap}
	case 3:
		return annotation{kind: logicalList}
	case 4:
		return annotation{kind: logicalEnum}
	case 5:
		return annotation{kind: logicalDecimal, precision: precision, scale: scale}
	case 6:
		return annotation{kind: logicalDate}
	case 7, 8:
		return annotation{kind: logicalTime, unit: unitMillis + converted - 7}
	case 9, 10:
		return annotation{kind: logicalTimestamp, unit: unitMillis + converted - 9, utc: true, converted: true}
	case 11, 12, 13, 14:
		return annotation{kind: logicalInteger, bits: 8 << (converted - 11), unsigned: true}
	case 19:
		return annotation{kind: logicalJSON}
	case 21:
		return annotation{kind: logicalInterval}
	default:
		return annotation{}
	}
}
