package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stormless/stormless/internal/ops"
	"github.com/stormless/stormless/internal/plan"
)

func (p *program) stateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "state NAME [KEY]",
		Short: "Print some state, or the value of one key",
		Args:  cobra.RangeArgs(1, 2),
	}
	cmd.AddCommand(p.exportCommand(), p.importCommand())
	asJSON := jsonFlag(cmd)
	return p.withConsole(cmd, reads, func(ctx context.Context, c ops.Console, args []string) error {
		if len(args) == 1 {
			return p.printTables(ctx, c, []*plan.Table{{Name: args[0]}}, *asJSON)
		}
		rows, err := c.State(ctx, args[0], &args[1])
		if err == nil && len(rows) == 0 {
			err = fmt.Errorf("state %q has no key %q", args[0], args[1])
		}
		for _, row := range rows {
			if *asJSON {
				fmt.Fprintf(p.stdout, "%s\n", row.Value)
			} else {
				fmt.Fprintln(p.stdout, plainValue(row.Value))
			}
		}
		return err
	})
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON Lines") }

// printTables prints key and value, after the table's name if there are several.
func (p *program) printTables(ctx context.Context, c ops.Console, tables []*plan.Table, asJSON bool) error {
	slices.SortFunc(tables, func(a, b *plan.Table) int { return strings.Compare(a.Name, b.Name) })
	out := bufio.NewWriterSize(p.stdout, 64<<10)
	for _, table := range tables {
		rows, err := c.State(ctx, table.Name, nil)
		if err != nil {
			return err
		}
		name := ""
		if len(tables) > 1 {
			name = table.Name
		}
		if asJSON {
			err = printJSON(out, name, rows)
		} else {
			printText(out, name, rows)
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

// printText leaves errors for Flush to report.
func printText(out *bufio.Writer, table string, rows []ops.Row) {
	if table != "" {
		table += "\t"
	}
	for _, row := range rows {
		line := append(append(out.AvailableBuffer(), table...), oneLine.Replace(row.Key)...)
		_, _ = out.Write(append(append(append(line, '\t'), plainValue(row.Value)...), '\n'))
	}
}

func printJSON(out io.Writer, table string, rows []ops.Row) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, row := range rows {
		err := encoder.Encode(struct {
			Table string          `json:"table,omitempty"`
			Key   string          `json:"key"`
			Value json.RawMessage `json:"value"`
		}{table, row.Key, row.Value})
		if err != nil {
			return err
		}
	}
	return nil
}

// oneLine keeps text from breaking the lines and columns of a result.
var oneLine = strings.NewReplacer("\t", `\t`, "\n", `\n`, "\r", `\r`)

// plainValue shows a JSON string without its quotes, and other JSON as it is.
func plainValue(value []byte) string {
	var text string
	if value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return oneLine.Replace(text)
	}
	return string(value)
}
