package main

import (
	"fmt"
	"log"
	"regexp"
	"slices"
	"strings"
	"time"

	"magpie/internal/onebot/onebottest"
)

// toolCase is one call of a tool. Arguments may first prepare for it, which is not timed.
type toolCase struct {
	row
	expect    string
	arguments func(door) args
}

func (c toolCase) run(d door) sample {
	return d.call(c.name, c.arguments(d)).expecting(c.name, c.expect)
}

// same is a case whose calls are all alike.
func same(name, large, expect string, a args) toolCase {
	return each(name, large, expect, func(door) args { return a })
}

func each(name, large, expect string, arguments func(door) args) toolCase {
	return toolCase{row{name, large}, expect, arguments}
}

// field is the first value of that name in an answer, which may be JSON inside a page.
func (s sample) field(name string) string {
	found := regexp.MustCompile(`"` + name + `": ?"?([^",}\s]+)`).FindStringSubmatch(s.answer)
	if found == nil {
		log.Fatalf("no %s in %.1000s", name, s.answer)
	}
	return found[1]
}

func (w *world) toolCases() []toolCase {
	return slices.Concat(w.webCases(), w.fileCases(), w.knowledgeCases(), w.personalCases(), w.qqCases())
}

func (w *world) webCases() []toolCase {
	return []toolCase{
		same("get_time", "", "Tokyo", args{"timezone": "Asia/Tokyo"}),
		same("get_weather", "", "2027-01-03", args{"location": "Hangzhou"}),
		same("convert_currency", "", "725", args{"amount": 100, "from_currency": "USD", "to_currency": "CNY"}),
		same("web_search", "", needle, args{"query": needle}),
		same("web_fetch", "200 KB page", needle, args{"url": w.web + "/page"}),
		same("http_request", "20 KB of JSON", needle, args{"url": w.web + "/items"}),
		same("github_get_repo", "", needle, args{"owner": "o", "repo": "r"}),
		same("github_get_file", "100 KB", needle, args{"owner": "o", "repo": "r", "path": "README.md"}),
		same("github_list_issues", "10 issues", needle, args{"owner": "o", "repo": "r", "per_page": w.pageSize()}),
		same("github_get_issue", "10 comments", "someone", args{"owner": "o", "repo": "r", "number": 1}),
		same("github_create_issue", "5 KB", "number", args{"owner": "o", "repo": "r", "title": needle, "body": w.text(50)}),
		same("github_search_repos", "10 results", needle, args{"query": needle, "per_page": w.pageSize()}),
		same("github_search_code", "10 results", needle, args{"query": needle, "per_page": w.pageSize()}),
		same("mcp_call_tool", "20 KB", needle, args{"server": "far", "name": needle + "_0", "arguments": args{"text": w.text(200)}}),
		same("mcp_list_servers", "100 tools", "far", nil),
		same("mcp_list_tools", "100 tools", needle, nil),
		same("mcp_search_tools", "100 tools", needle, args{"query": question}),
	}
}

func (w *world) fileCases() []toolCase {
	edited := w.text(1000)
	return []toolCase{
		same("fs_stat", "", "long.txt", args{"path": "long.txt"}),
		same("fs_list", "500 files", ".txt", args{"path": "many"}),
		same("fs_read", "1 MB", needle, args{"path": "long.txt"}),
		same("fs_search", "500 files of 2 KB", "zz.txt", args{"path": "many", "query": needle}),
		same("fs_write", "20 KB", "written.txt", args{"path": "written.txt", "content": w.text(200)}),
		each("fs_edit", "100 KB", "edited.txt", func(door) args {
			w.write("data/files/edited.txt", edited)
			return args{"path": "edited.txt", "old_string": needle, "new_string": "木琴"}
		}),
		each("fs_mkdir", "", "made", func(door) args { return args{"path": w.unique("made/")} }),
		each("fs_move", "", "moved", func(door) args {
			w.write("data/files/moving.txt", needle)
			return args{"source": "moving.txt", "destination": w.unique("moved")}
		}),
		each("fs_delete", "50 files", "doomed", func(door) args {
			for i := range w.scale/2 + 1 {
				w.write(fmt.Sprint("data/files/doomed/", i), "")
			}
			return args{"path": "doomed", "recursive": true}
		}),
		same("sqlite_list_databases", "50 databases", "tiny.db", nil),
		same("sqlite_list_tables", "50 tables", "orders", args{"database": "shop.db"}),
		same("sqlite_describe", "10,000 rows", "price", args{"database": "shop.db", "table": "orders"}),
		same("sqlite_query", "10,000 rows, grouped", "item1", args{"database": "shop.db", "sql": "SELECT item, sum(price) FROM orders GROUP BY item"}),
		same("sqlite_execute", "10,000 rows, updated", fmt.Sprint(100*w.scale), args{"database": "shop.db", "sql": "UPDATE orders SET price = price + 1"}),
	}
}

func (w *world) knowledgeCases() []toolCase {
	const base = "500 documents"
	note := w.text(1000)
	return []toolCase{
		same("kb_search", base, "long", args{"query": question}),
		same("kb_list", base, "preview", nil),
		same("kb_stats", base, "owner", nil),
		same("kb_get", "100 KB", needle, args{"key": "long"}),
		each("kb_export", base, ".json", func(door) args { return args{"path": w.unique("export") + ".json"} }),
		same("kb_reindex", base, "chunks", nil),
		each("kb_remember", "beside "+base, "doc_id", func(door) args { return args{"content": w.line()} }),
		each("kb_add", "20 KB", "doc_id", func(door) args { return args{"source": "added", "content": w.prose(200 * w.scale)} }),
		each("kb_delete", "20 KB", "doomed", func(d door) args {
			d.call("kb_add", args{"source": "doomed", "content": w.prose(200 * w.scale)})
			return args{"key": "doomed"}
		}),
		each("kb_learn_file", "100 KB", "doc_id", func(door) args {
			w.write("data/files/learnt.md", w.line()+note)
			return args{"path": "learnt.md"}
		}),
		each("kb_learn_url", "200 KB page", "doc_id", func(door) args { return args{"url": w.web + "/page", "title": w.line()} }),
		same("learn_prompt", "2 KB", needle, args{"user_message": w.text(20), "reply": w.line()}),
		each("learn_save", "beside "+base, "doc_id", func(door) args { return args{"answer": "- " + w.line() + "\n- " + w.line()} }),
	}
}

func (w *world) personalCases() []toolCase {
	const events = "1,000 events"
	event := args{"title": needle, "start": time.Now().AddDate(0, 1, 0).Format(time.RFC3339)}
	reminder := args{"message": needle, "in_minutes": 1000}
	return []toolCase{
		same("mail_list", "200 mails", "friend@", nil),
		same("mail_search", "200 mails", needle, args{"query": needle}),
		same("mail_read", "200 KB", needle, args{"uid": "1"}),
		each("mail_save_attachment", "200 KB", "saved", func(door) args { return args{"uid": "1", "attachment": "report.txt", "path": w.unique("saved")} }),
		same("mail_send", "100 KB attached", "message_id", args{"to": "friend@example.com", "subject": needle, "body": w.line(), "attachments": []string{"note.md"}}),
		same("mail_reply", "to 200 KB", needle, args{"uid": "1", "body": w.line()}),
		same("calendar_list", events, "default", nil),
		same("calendar_list_events", events, needle, args{"max_results": 500}),
		same("calendar_add_event", events, needle, event),
		each("calendar_update_event", events, "event1", func(door) args { return args{"uid": "event1", "title": w.line()} }),
		each("calendar_delete_event", events, "deleted", func(d door) args { return args{"uid": d.call("calendar_add_event", event).field("uid")} }),
		same("reminder_list", "100 reminders", needle, nil),
		same("reminder_set", "100 reminders", needle, reminder),
		each("reminder_cancel", "100 reminders", needle, func(d door) args { return args{"id": d.call("reminder_set", reminder).field("id")} }),
	}
}

func (w *world) qqCases() []toolCase {
	const archive = "1,000 kept messages"
	group, owner := int64(onebottest.Group), int64(onebottest.Owner)
	// The fake keeps what was sent inside its history, so files go to a group whose history is not read.
	unread := int64(onebottest.OtherGroup)
	message := strings.TrimSpace(w.text(3))
	arrive := func(door) args {
		w.napcat.Say(onebottest.Owner, message)
		return args{"timeout": 30}
	}
	picture := "\x89PNG\r\n\x1a\n" + w.text(1000)
	w.write("data/files/picture.png", picture)
	return []toolCase{
		same("qq_status", archive, "online", nil),
		same("qq_get_bot_status", "", "online", nil),
		same("qq_get_agent_profile", "2 KB", needle, nil),
		same("qq_list_friends", "300 friends", needle, nil),
		same("qq_list_groups", "100 groups", needle, nil),
		same("qq_get_group_members", "300 members", needle, args{"group_id": group}),
		same("qq_get_group_messages", "100 messages", "message_id", args{"group_id": group, "count": w.scale}),
		same("qq_get_private_messages", "100 messages", "message_id", args{"user_id": owner, "count": w.scale}),
		same("qq_get_incoming_messages", archive, "message_id", nil),
		same("qq_search_messages", archive, needle, args{"query": needle, "group_id": group}),
		same("qq_send_group_message", "300 bytes", "message_id", args{"group_id": group, "message": message}),
		same("qq_send_private_message", "300 bytes", "message_id", args{"user_id": owner, "message": message}),
		same("qq_send_image", "100 KB", "message_id", args{"group_id": unread, "path": "picture.png"}),
		same("qq_send_file", "100 KB", "true", args{"group_id": unread, "path": "note.md"}),
		each("qq_recall_message", "", "true", func(d door) args {
			return args{"message_id": d.call("qq_send_group_message", args{"group_id": group, "message": needle}).field("message_id")}
		}),
		same("qq_set_group_ban", "", "true", args{"group_id": group, "user_id": int64(onebottest.Member), "duration": 60}),
		same("qq_set_group_whole_ban", "", "true", args{"group_id": group}),
		same("qq_allow_group", "", "true", args{"group_id": group}),
		same("qq_attach", "", "attached", nil),
		each("qq_wait_inbox", "300 bytes", needle, arrive),
		each("qq_poll_inbox", "300 bytes", needle, arrive),
		same("qq_read_message", "300 bytes", "text", args{"id": 1}),
		same("qq_send", "300 bytes", "true", args{"message": message, "reply_to": 1}),
		each("qq_detach", "", "detached", func(d door) args {
			d.call("qq_attach", nil)
			return nil
		}),
	}
}
