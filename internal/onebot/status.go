package onebot

// State is the condition of the link to QQ.
type State string

// The states of a link.
const (
	Connecting   State = "connecting"
	Unreachable  State = "unreachable"
	TokenRefused State = "token_refused"
	WrongAccount State = "wrong_account"
	LoggedOut    State = "logged_out" // NapCat answers, but the account is offline
	Online       State = "online"
)

// Status is a state with what the owner needs to know about it.
type Status struct {
	State State `json:"state"`
	// Detail gives the cause of a fault and its fix.
	Detail   string `json:"detail,omitzero"`
	Account  ID     `json:"account,omitzero"`
	Nickname string `json:"nickname,omitzero"`
}

// Linked reports whether NapCat answers, and for the right account.
func (s Status) Linked() bool { return s.State == Online || s.State == LoggedOut }

// withHealth is a linked status after word on whether the account is online.
func (s Status) withHealth(online bool) Status {
	s.State, s.Detail = Online, ""
	if !online {
		s.State, s.Detail = LoggedOut, "the link to NapCat is up, but QQ is logged out; log in again in NapCat"
	}
	return s
}

func wrongAccount(got, want ID) Status {
	return Status{
		State: WrongAccount, Account: got,
		Detail: "NapCat is logged in as " + got.String() + ", not " + want.String() + "; change the account there, or QQ_BOT here",
	}
}

func tokenRefused() Status {
	return Status{State: TokenRefused, Detail: "the access token was refused; set NAPCAT_ACCESS_TOKEN to the token in NapCat's network settings"}
}
