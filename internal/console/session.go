package console

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/wfmc-go/engine/wfmc"
)

const (
	cookieName  = "wfmc_session"
	sessionTime = 12 * time.Hour
)

// sealer encrypts the token in the cookie, which a browser also sends to every
// other port of the host. Any node can open it, and revoking the token ends it.
func (c *console) sealer() cipher.AEAD {
	key := c.engine.SharedKey("console")
	block, _ := aes.NewCipher(key[:])                // the size is right
	sealer, _ := cipher.NewGCMWithRandomNonce(block) // the cipher is AES
	return sealer
}

// session returns the token that the visitor logged in with, or "".
func (c *console) session(r *http.Request) string {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return ""
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(cookie.Value)
	plain, _ := c.sealer().Open(nil, nil, sealed, nil)
	stamp, secret, _ := strings.Cut(string(plain), " ")
	if since, _ := time.Parse(time.RFC3339, stamp); time.Since(since) > sessionTime {
		return ""
	}
	return secret
}

func (v *visit) setCookie(value string, maxAge int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// localPath keeps a login from leading to another site.
var localPath = regexp.MustCompile(`^/(processes|definition|tasks|audit)[^\\\s]*$`)

func (v *visit) askToLogIn(next string) {
	if v.Token = (wfmc.Token{}); v.r.Method != http.MethodGet && v.Refusal == "" {
		v.status, v.Refusal, next = http.StatusForbidden, "Your session has ended, and nothing was done.", ""
	}
	_ = v.show("login", "Log in", next)
}

func (c *console) login(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	v := &visit{console: c, w: w, r: r, ctx: r.Context()}
	secret, next := v.Field("token"), v.Field("next")
	token, err := c.auth.Authenticate(v.ctx, secret)
	if err == nil && token.Role == wfmc.RoleWorker {
		err = errForbidden.Errorf("a worker's token is for the API only")
	}
	if err != nil {
		v.refuse(err)
		v.askToLogIn(next)
		return
	}
	sealed := c.sealer().Seal(nil, nil, []byte(time.Now().UTC().Format(time.RFC3339)+" "+secret), nil)
	v.setCookie(base64.RawURLEncoding.EncodeToString(sealed), int(sessionTime.Seconds()))
	if !localPath.MatchString(next) || strings.Contains(next, "..") {
		next = "/"
	}
	_ = v.redirect(next)
}

func (v *visit) logout() error {
	v.setCookie("", -1)
	return v.redirect("/")
}
