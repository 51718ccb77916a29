package store

import "context"

const settingsArea = "settings"

// Setting returns a value that magpie keeps for itself, and whether there is one.
func (s *Store) Setting(ctx context.Context, name string) (string, bool, error) {
	return value[string](ctx, s, `SELECT value FROM settings WHERE name = $1`, name)
}

// SetSetting keeps a value under name.
func (s *Store) SetSetting(ctx context.Context, name, value string) error {
	_, err := s.exec(ctx, settingsArea,
		`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, value)
	return err
}

// SettingOr returns the value kept under name. If there is none it keeps first, so that all
// processes agree on the value of whichever came first.
func (s *Store) SettingOr(ctx context.Context, name, first string) (string, error) {
	kept, found, err := s.Setting(ctx, name)
	if found || err != nil {
		return kept, err
	}
	_, err = s.exec(ctx, settingsArea, `INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING`, name, first)
	if err == nil {
		kept, _, err = s.Setting(ctx, name)
	}
	return kept, err
}
