package onebot

import (
	"net/url"
	"strings"
)

// Invitation is the request that a private message stands for, if it is the card with which its
// sender invites the bot to a group. Some versions of QQ send that card and no request.
func (e *Event) Invitation() (*Event, bool) {
	if len(e.Message) != 1 || e.Message[0].Type != "json" {
		return nil, false
	}
	facts := cardFacts(e.Message[0].Data["data"])
	query, invites := strings.CutPrefix(facts[len(facts)-1], "mqqapi://group/invite_join?")
	link, _ := url.ParseQuery(query) // a broken name of the group does not matter
	group, err := ParseID(link.Get("groupcode"))
	// A card that was only passed on names other people.
	if !invites || err != nil || link.Get("senderuin") != e.UserID.String() || link.Get("receiveruin") != e.SelfID.String() {
		return nil, false
	}
	return &Event{
		Time: e.Time, SelfID: e.SelfID, PostType: "request", RequestType: "group", SubType: "invite",
		UserID: e.UserID, GroupID: group, Flag: link.Get("msgseq"),
	}, true
}
