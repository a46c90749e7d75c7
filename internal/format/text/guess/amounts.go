package guess

import (
	"bytes"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file is about amounts such as $5.00 and (12.50) in a column that is declared numeric.

// unit is a currency or a percent sign, with the first value that had it.
type unit struct {
	sign string
	example
}

// units are the first two that differ.
type units [2]unit

// slotFor returns where a sign is to be kept, or nil if it says nothing new.
func (u *units) slotFor(sign string) *unit {
	for i := 0; i < len(u) && u[i].sign != sign; i++ {
		if u[i].sign == "" {
			return &u[i]
		}
	}
	return nil
}

func (u *units) join(later *units, place func(at int) string) {
	for _, added := range later {
		if slot := u.slotFor(added.sign); slot != nil {
			if *slot = added; place != nil {
				slot.place = place(added.at)
			}
		}
	}
}

func (u *units) isMoney() bool { return u[0].sign != "" && u[0].sign != "%" }

// observeAmount takes a decimal mark only from fields. Strings stand beside plain numbers, which say nothing of them.
func (e *Evidence) observeAmount(rules *Rules, column *Column, text []byte, syntax Syntax) {
	amount, ok := spelling.ScanAmount(text)
	if !ok || syntax == Field && !e.observeNumber(rules, column, amount.Digits, Field) {
		return
	}
	if syntax == Field && rules.Mark == 0 && amount.GroupsByComma() {
		e.show(surePoint|markGrouped|grouped, text)
	}
	if slot := e.units.slotFor(string(amount.Sign)); slot != nil {
		if slot.sign, slot.at = string(amount.Sign), e.At; !e.quiet {
			slot.keep(text)
		}
	}
}

// checkUnits refuses a column whose numbers would not be of one unit once their signs are gone.
func checkUnits(column *Column, findings []*Finding) error {
	var all units
	for _, f := range findings {
		all.join(&f.Evidence.units, nil)
	}
	asText := "--type " + shell.Join(column.Path+"=string")
	if column.InTable {
		asText = schema.RetypeFlags(column.Path, "string")
	}
	switch earlier := column.Spelling.Sign; {
	case all[1].sign != "":
		return fault.New(fault.Ambiguous, "in column %q, %s has another sign than %s", column.Path, all[1].quoted, all[0].placed()).
			At(all[1].place).WithHint("keep the signs with %s", asText)
	case all[0].sign != "" && earlier != "" && earlier != all[0].sign && !column.replaced:
		return fault.New(fault.Ambiguous, "in column %q, %s has another sign than the %s of earlier loads", column.Path, all[0].quoted, earlier).
			At(all[0].place).WithHint("give these amounts a column of their own with --rename %s --evolve, or keep their signs with %s",
			shell.Join(column.InputName+"="+column.Path+"_2"), asText)
	}
	return nil
}

func (r *Reading) convertAmount(c *rows.Column, amount spelling.Amount, text []byte, syntax Syntax) error {
	number, mark := amount.Number(), r.finding.mark
	if syntax == String && r.rules.Mark != 0 {
		mark = r.rules.Mark
	} else if syntax == String {
		byPoint, pointFits := spelling.PlainNumber(nil, number, spelling.Point)
		byComma, commaFits := spelling.PlainNumber(nil, number, spelling.Comma)
		if pointFits && commaFits && !bytes.Equal(byPoint, byComma) && !amount.GroupsByComma() {
			return fault.New(fault.Ambiguous, "in column %q, %s could have a decimal mark or a thousands separator", r.finding.Column.Path, scalar.Quote(text)).
				WithHint("pass --decimal-comma if the comma is the decimal mark, or --decimal-comma=false if the point is")
		}
		if mark = spelling.Point; !pointFits {
			mark = spelling.Comma
		}
	}
	return r.convertNumber(c, number, mark, text)
}
