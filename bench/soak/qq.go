package main

import (
	"encoding/json"
	"fmt"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/onebot"
	"magpie/internal/onebot/onebottest"
)

// conversation is the owner and a group on QQ, and an agent that echoes the owner.
type conversation struct {
	*world
	said, heard int
	accepted    []string // the replies that qq_send took
}

func (c *conversation) run(every schedule) {
	every(2*time.Second, func(n int) {
		c.napcat.Say(onebottest.Owner, ownerText(n))
		c.said++
	})
	every(100*time.Millisecond, func(int) { c.answer() })
	every(250*time.Millisecond, func(n int) {
		c.napcat.Post(c.napcat.Compose(onebot.GroupChat(onebottest.Group), onebottest.Member+onebot.ID(n%200), onebot.Text(fmt.Sprint("中午吃什么 ", n))))
	})
	every(7*time.Second, func(n int) {
		began, before := time.Now(), c.groupAnswers()
		c.napcat.Mention(onebottest.Group, onebottest.Member+onebot.ID(n%200), "喜鹊在哪里筑巢？")
		for c.groupAnswers() == before && time.Since(began) < 20*time.Second {
			time.Sleep(200 * time.Millisecond)
		}
		// A mention made while the link is down is not read from history afterwards.
		c.tally.add("QQ: mentions answered", once("a mention", c.groupAnswers()-before), c.groupAnswers() == before && c.drop.since(began.Add(-recovery)))
	})
	every(5*time.Second, func(int) {
		c.expect("QQ: tool calls", &c.drop, "qq_get_group_members", args{"group_id": int64(onebottest.Group)}, "小明")
	})
}

func ownerText(n int) string { return fmt.Sprint("第", n, "条") }

func (c *conversation) groupAnswers() int { return len(c.napcat.Calls("send_group_msg")) }

// answer takes one delivery. No fault excuses a message that is lost, repeated or out of order.
func (c *conversation) answer() {
	text, ok := c.expect("QQ: tool calls", nil, "qq_wait_inbox", args{"timeout": 3}, "")
	if !ok {
		return
	}
	var delivery struct {
		Data struct{ Messages []struct{ Text string } }
	}
	harness.Check(json.Unmarshal([]byte(text), &delivery))
	for _, m := range delivery.Data.Messages {
		var err error
		if want := ownerText(c.heard); m.Text != want {
			err = fmt.Errorf("got %s in place of %s", m.Text, want)
		}
		c.heard++
		c.tally.add("QQ: the owner's messages, once and in order", err, false)
		if _, ok := c.expect("QQ: tool calls", &c.drop, "qq_send", args{"message": m.Text}, ""); ok {
			c.accepted = append(c.accepted, m.Text)
		}
	}
}

// settle lets what is under way arrive, and then counts what has not.
func (c *conversation) settle() {
	deadline := time.Now().Add(time.Minute)
	for c.heard < c.said && time.Now().Before(deadline) {
		c.answer()
	}
	for n := c.heard; n < c.said; n++ {
		c.tally.add("QQ: the owner's messages, once and in order", once(ownerText(n), 0), false)
	}
	arrived := map[string]int{}
	for len(arrived) < len(c.accepted) && time.Now().Before(deadline) {
		time.Sleep(time.Second)
		clear(arrived)
		for _, sent := range c.napcat.Sent() {
			if !sent.Chat.Group {
				arrived[sent.Message.CQ()]++
			}
		}
	}
	for _, reply := range c.accepted {
		c.tally.add("QQ: replies, sent once", once(reply, arrived[reply]), false)
	}
}

func once(what string, times int) error {
	if times != 1 {
		return fmt.Errorf("%s got through %d times", what, times)
	}
	return nil
}
