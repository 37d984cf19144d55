package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/wfmc"
)

// database holds the global flags. The engine itself reads the variables, which
// also keeps a password out of the help.
type database struct{ url, dir, schema string }

func (d *database) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&d.url, "database-url", "", "PostgreSQL `URL` (default: $WFMC_DATABASE_URL, else a private PostgreSQL)")
	flags.StringVar(&d.dir, "data-dir", "", "`folder` of the private PostgreSQL and the admin token (default: $WFMC_DATA_DIR, else one for the user)")
	flags.StringVar(&d.schema, "schema", "", "`name` of the schema with the engine's tables (default: $WFMC_SCHEMA, else wfmc)")
}

// withEngine runs f on an engine, and closes that even after ctx has ended.
func (a *app) withEngine(ctx context.Context, schema string, f func(*wfmc.Engine) error) error {
	return a.database.with(ctx, wfmc.Config{Schema: schema, Logger: a.warnings()}, 5*time.Second, f)
}

func (a *app) warnings() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.stderr.w, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// with gives the steps in flight until grace has passed to finish.
func (d *database) with(ctx context.Context, config wfmc.Config, grace time.Duration, f func(*wfmc.Engine) error) error {
	config.DatabaseURL, config.DataDir = d.url, d.dir
	engine, err := wfmc.Open(ctx, config)
	if err != nil {
		return err
	}
	err = f(engine)
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	return errors.Join(err, engine.Close(closing))
}

func (a *app) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "migrate",
		Short:   "Create or update the engine's tables",
		Long:    "Migrate does ahead of time what every engine does when it starts.",
		Example: "  wfmc migrate --database-url postgres://localhost/erp",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := a.withEngine(cmd.Context(), a.database.schema, func(*wfmc.Engine) error { return nil })
			if err == nil {
				a.stdout.linef("The schema is up to date.")
			}
			return err
		},
	}
}
