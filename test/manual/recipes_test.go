//go:build unix

package manual

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/manual"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// tryRecipes runs a script of testdata in a folder of blocks from the page. Each is given by its file's name and a text that it holds.
func tryRecipes(t *testing.T, script string, blocks map[string]string, env ...string) {
	page, folder := manual.Read(t, "docs/recipes.md"), t.TempDir()
	for name, text := range blocks {
		testkit.WriteFile(t, folder, name, page.Find(t, text))
	}
	testkit.ReadFile(t, filepath.Join("testdata", script)) // Go then runs the test again when the script has changed.
	path := filepath.Dir(services.Loader(t)) + ":" + os.Getenv("PATH")
	ctx, cancel := context.WithTimeout(t.Context(), sessionLimit)
	defer cancel()
	python := exec.CommandContext(ctx, services.RecipesPython(t), "-B", testkit.Must(filepath.Abs(filepath.Join("testdata", script))))
	python.Dir, python.Env = folder, append(env, "PATH="+path, "HOME="+folder, "AWS_EC2_METADATA_DISABLED=true")
	if output, err := python.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
}

func TestRecipesWithRealFrames(t *testing.T) {
	t.Parallel()
	tryRecipes(t, "frames.py", map[string]string{
		"from_pandas.py": "def load_pandas", "from_polars.py": "def load_polars", "to_duckdb.py": "to_duckdb", "to_polars.py": "scan_iceberg",
	})
}

func TestRecipeInAirflow(t *testing.T) {
	t.Parallel()
	services.Need(t, "psql")
	tryRecipes(t, "dag_runs.py", map[string]string{"airflow/dags/orders.py": "BashOperator"}, "DATABASE="+services.Postgres(t))
}
