package arrow

import (
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// checkFrame refuses what pandas writes in a form that only pandas reads back.
func checkFrame(frame *arrow.Schema, choice *schema.Choice) error {
	refuse := func(name, cause, mend string) error {
		if choice.Of(name) == schema.Skip {
			return nil
		}
		return fault.New(fault.Unsupported, "column %q is %s", name, cause).WithHint("%s, or leave it out with --exclude %s", mend, shell.Join(name))
	}
	for _, field := range frame.Fields() {
		if extension, _ := field.Metadata.GetValue("ARROW:extension:name"); extension == "pandas.period" {
			if err := refuse(field.Name, "a pandas period, which would load as a count since 1970", "convert it with astype(str) or dt.to_timestamp()"); err != nil {
				return err
			}
		}
	}
	var described struct {
		// An index is the name of a column, or the description of a range.
		Indexes []any `json:"index_columns"`
	}
	text, _ := frame.Metadata().GetValue("pandas")
	_ = json.Unmarshal([]byte(text), &described) // Other writers have none.
	for _, index := range described.Indexes {
		numbers, _ := index.(map[string]any)
		if name, _ := numbers["name"].(string); name != "" && !frame.HasField(name) {
			return refuse(name, "the frame's index, of which pandas has written only the range", "call reset_index() first")
		}
	}
	return nil
}
