package store

import (
	"context"

	"magpie/internal/secret"
)

func loginKey(server string) string { return "login:" + server }

// Login returns the OAuth grant kept for an upstream, or "".
func (s *Store) Login(ctx context.Context, server string) (secret.String, error) {
	grant, _, err := s.Setting(ctx, loginKey(server))
	return secret.String(grant), err
}

// SetLogin keeps a new grant for an upstream. An empty one signs out.
func (s *Store) SetLogin(ctx context.Context, server string, grant secret.String) error {
	return s.SetSetting(ctx, loginKey(server), grant.Reveal())
}

// RenewLogin replaces the grant old, unless the owner has signed in or out since it was read.
func (s *Store) RenewLogin(ctx context.Context, server string, old, renewed secret.String) error {
	_, err := s.exec(ctx, settingsArea, `UPDATE settings SET value = $1 WHERE name = $2 AND value = $3`,
		renewed.Reveal(), loginKey(server), old.Reveal())
	return err
}
