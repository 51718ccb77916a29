package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
	"time"

	"magpie/internal/tool"
)

// pass is a kind of secret that admits its holder for a time.
type pass struct {
	kind string
	life time.Duration
}

var (
	oneTimeLink = pass{"link", 30 * time.Minute}
	signedIn    = pass{"cookie", 30 * 24 * time.Hour}
)

// digest is what the store knows of a pass. The owner's token goes into it, so a new token ends every pass.
func (c *Console) digest(ctx context.Context, p pass, code string) (string, error) {
	token, _, err := c.OwnerToken(ctx)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q %q", p.kind, code, token.Reveal()))), err
}

func (c *Console) issue(ctx context.Context, p pass) (code string, err error) {
	code = rand.Text()
	digest, err := c.digest(ctx, p, code)
	if err != nil {
		return "", err
	}
	return code, c.Store.AddPass(ctx, digest, time.Now().Add(p.life))
}

// SignInPath returns a path that signs in once, within half an hour. Its code is a fragment, which
// reaches neither a proxy's log nor a chat program that fetches a preview.
func (c *Console) SignInPath(ctx context.Context) (string, error) {
	code, err := c.issue(ctx, oneTimeLink)
	return "/signin#" + code, err
}

// cookieName differs between databases, because all ports of a host share their cookies.
func (c *Console) cookieName(ctx context.Context) (string, error) {
	return c.Store.SettingOr(ctx, "console_cookie", "magpie_"+rand.Text()[:8])
}

// cookieDigest is the digest of the visitor's cookie, whether or not that is valid.
func (c *Console) cookieDigest(v *visit) (string, error) {
	name, err := c.cookieName(v.Context())
	if err != nil {
		return "", err
	}
	code := ""
	if cookie, err := v.Cookie(name); err == nil {
		code = cookie.Value
	}
	return c.digest(v.Context(), signedIn, code)
}

func (c *Console) recognises(v *visit) (bool, error) {
	digest, err := c.cookieDigest(v)
	if err != nil {
		return false, err
	}
	return c.Store.HasPass(v.Context(), digest)
}

// signedIn is a handler for the owner alone.
func (c *Console) signedIn(handle handler) handler {
	return func(v *visit) (err error) {
		switch v.admitted, err = c.recognises(v); {
		case err != nil:
			return err
		case v.admitted:
			return handle(v)
		case v.wantsPage():
			// Not http.Redirect, which would make the address absolute and lose a proxy's prefix.
			v.w.Header().Set("Location", strings.Repeat("../", strings.Count(v.URL.Path, "/")-1)+"signin")
			v.w.WriteHeader(http.StatusSeeOther)
		default:
			v.w.WriteHeader(http.StatusUnauthorized)
		}
		return nil
	}
}

func (c *Console) signInPage(v *visit) error { return v.page("signin", nil) }

func (c *Console) signIn(v *visit) error {
	check := c.checkToken
	if v.field("code") != "" {
		check = c.checkLink
	}
	if err := check(v); err != nil {
		return err
	}
	code, err := c.issue(v.Context(), signedIn)
	if err != nil {
		return err
	}
	return c.setCookie(v, code, int(signedIn.life.Seconds()))
}

func (c *Console) checkToken(v *visit) error {
	token, _, err := c.OwnerToken(v.Context())
	shown, wanted := sha256.Sum256([]byte(strings.TrimPrefix(v.field("token"), "Bearer "))), sha256.Sum256([]byte(token.Reveal()))
	if err == nil && subtle.ConstantTimeCompare(shown[:], wanted[:]) != 1 {
		return tool.Errorf(tool.Denied, "%s", v.say("That is not the main token. Named tokens do not sign in.", "这不是主令牌。具名令牌不能用来登录。"))
	}
	return err
}

func (c *Console) checkLink(v *visit) error {
	digest, err := c.digest(v.Context(), oneTimeLink, v.field("code"))
	if err != nil {
		return err
	}
	valid, err := c.Store.TakePass(v.Context(), digest)
	if err == nil && !valid {
		valid, err = c.recognises(v) // the owner has clicked the link a second time
	}
	if err == nil && !valid {
		return tool.Errorf(tool.Denied, "%s", v.say("This link has been used or has expired. Sign in with the main token.", "这个链接已经用过或已过期，请用主令牌登录。"))
	}
	return err
}

func (c *Console) signOut(v *visit) error {
	digest, err := c.cookieDigest(v)
	if err == nil {
		_, err = c.Store.TakePass(v.Context(), digest)
	}
	if err != nil {
		return err
	}
	return c.setCookie(v, "", -1)
}

// setCookie names no path, so the browser takes the folder in which it sees the console.
func (c *Console) setCookie(v *visit, code string, seconds int) error {
	name, err := c.cookieName(v.Context())
	if err != nil {
		return err
	}
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: code, MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(v.base(), "https:"),
	})
	v.w.WriteHeader(http.StatusNoContent)
	return nil
}
