package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/wfmc"
)

// database holds the global flags. The engine itself reads the variables, which
// also keeps a password out of the help.
type database struct{ url, dir, schema string }

func (d *database) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&d.url, "database-url", "", "PostgreSQL `URL` (default: $WFMC_DATABASE_URL, else a private PostgreSQL)")
	flags.StringVar(&d.dir, "data-dir", "", "`folder` of the private PostgreSQL (default: $WFMC_DATA_DIR, else one for the user)")
	flags.StringVar(&d.schema, "schema", "", "`name` of the schema with the engine's tables (default: $WFMC_SCHEMA, else wfmc)")
}

// withEngine runs f on an engine, and closes that even after ctx has ended.
func (a *app) withEngine(ctx context.Context, schema string, f func(*wfmc.Engine) error) error {
	engine, err := wfmc.Open(ctx, wfmc.Config{
		DatabaseURL: a.database.url,
		DataDir:     a.database.dir,
		Schema:      schema,
		Logger:      slog.New(slog.NewTextHandler(a.stderr.w, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return err
	}
	err = f(engine)
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return errors.Join(err, engine.Close(closing))
}
