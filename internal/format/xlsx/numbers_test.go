package xlsx

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestAFormatTellsWhatANumberMeans(t *testing.T) {
	for want, formats := range map[string][]string{
		"46023": {
			"General", "Standard", "G/標準", "@", "0", "0.00E+00", "00.00", `0 "days"`, `0.0\ \m`, "0.0 m", `General" h"`, "[Red]0;[Blue]-0", "# ?/?", "0%",
			`_-* #,##0.00\ [$DM-407]_-;\-* #,##0.00`, `[$USD] 0`, ";;;", "", `"yes";;"no"`, "000 000.00", `"ends;d"0`,
			`"$"00`, `[$€-407]00`, `00" kg"`, "00%", "00E+00", "0,000", "# ##0", "00 ?/?", "+00;-00", "0;00", `[<=9999999]###\-####;\(###\)\ ###\-####`,
		},
		"2026-01-01":          {"yyyy-mm-dd", "DD/MM/YY", "mmm", "mm", `[$-F800]dddd\,\ mmmm\ dd\,\ yyyy`, `yyyy"年"m"月"d"日";@`, `[$-411]ggge"年"`, `d"th of "mmmm`, "d/m;;", `[Color10]m/d`},
		"2026-01-01 00:00:00": {"yyyy-mm-dd hh:mm:ss.000", `yyyy\-mm\-dd\Thh:mm\Z`, "[$-409]m/d/yy h:mm AM/PM;@", "h:mm", "mm:ss.0"},
		`"1104552:00:00"`:     {"[h]:mm", "[HH]:MM:SS", "[m]", "[ss].00", "[Red][h]:mm"},
		`"0046023"`:           {"0000000", "0000000;;", "0000000_)", "[$-409]0000000", "[Blue]0000000", `0000000\ `, "[<=46023]0000000;0", "[>46023]0;0000000"},
		`"46023"`:             {"000"},
		`"00004-6023"`:        {`00000\-0000`, `00000"-"0000`, `[<=9999]00000;00000\-0000`, "[<10]0;[<100]00;00000-0000"},
		`"000.460-23"`:        {`000\.000\-00`},
		`"Inv0-046023"`:       {`"Inv0-"000000`},
		`"Inv-46-023"`:        {`"Inv-"0-000`},
		`"04 60 23"`:          {`0#" "##" "##`},
	} {
		for _, format := range formats {
			got, _ := customFormat(format).appendNumber(nil, []byte("46023"), false)
			testkit.Equal(t, "46023 as "+format, string(got), want)
		}
	}
}

func TestDaysThatDoNotExistAreNoDates(t *testing.T) {
	for _, days := range []string{"-1", "0.5", "60", "2958466", "20260131", "1e+300", "NaN"} {
		got, _ := builtInFormat(14).appendNumber(nil, []byte(days), false)
		testkit.Equal(t, days, string(got), "#DATE("+days+")")
	}
}

func TestATimeSurvivesFifteenDigits(t *testing.T) {
	random, start := rand.New(rand.NewPCG(1, 2)), time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	for range 10_000 {
		millis := random.Int64N(200 * 365 * 86_400_000)
		for from1904, offset := range map[bool]float64{true: 0, false: 1462} {
			stored := strconv.AppendFloat(nil, float64(millis)/86_400_000+offset, 'g', 15, 64)
			text, _ := builtInFormat(22).appendNumber(nil, stored, from1904)
			testkit.Equal(t, string(stored), testkit.Must(time.Parse(time.DateTime, string(text))).Sub(start).Milliseconds(), millis)
		}
	}
}
