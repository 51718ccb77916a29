package keyword

import (
	"strings"
	"sync"
)

// stopWords say nothing about what an English query is after.
var stopWords = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for w := range strings.FieldsSeq(`a about am an and any are as at be been being but by can could did do does
		doing for from had has have having he her hers him his how i if in into is it its ll many me much my of
		on or our please re s shall she should so some t than that the their them then there these they this
		those to ve was we were what when where which who whom whose why will with would you your`) {
		words[w] = true
	}
	return words
})

// questionWords are left out of a Chinese query. Each comes before those that it starts with.
const questionWords = "为什么 什么时候 什么样 什么 怎么样 怎么 怎样 如何 多少 为何 请问 是不是 有没有 哪里 哪儿 哪个 哪些 哪 谁 啥 吗 呢"

// notQuestions only look as if they started with a question word.
const notQuestions = "哪吒 吗啡 呢绒 呢子 呢喃"

// particles are the characters that say least about whether a text fits a query.
const particles = "的了是在有和与我你您他她它们这那个吧啊呀哦嘛就都也还很要会能请把被给着过一不"

// irregular leads from the English forms that no stemmer knows to the plain one.
var irregular = sync.OnceValue(func() map[string]string {
	plain := map[string]string{}
	for family := range strings.FieldsSeq(`become,became begin,began,begun break,broke,broken bring,brought
		build,built buy,bought catch,caught child,children choose,chose,chosen come,came dig,dug draw,drew,drawn
		drink,drank,drunk drive,drove,driven eat,ate,eaten fall,fell,fallen feed,fed feel,felt fight,fought
		fly,flew,flown foot,feet forget,forgot,forgotten freeze,froze,frozen get,got,gotten give,gave,given
		go,goes,went,gone grow,grew,grown hang,hung hear,heard hide,hid,hidden hold,held keep,kept knife,knives
		know,knew,known lead,led learn,learnt lend,lent lose,lost make,made man,men mean,meant meet,met mouse,mice
		pay,paid ride,rode,ridden run,ran say,said see,saw,seen seek,sought sell,sold send,sent shoot,shot
		show,shown sing,sang,sung sink,sank,sunk sit,sat sleep,slept speak,spoke,spoken spend,spent stand,stood
		steal,stole,stolen strike,struck swim,swam take,took,taken teach,taught tell,told think,thought
		throw,threw,thrown tooth,teeth understand,understood wake,woke,woken wear,wore,worn wife,wives win,won
		woman,women write,wrote,written`) {
		forms := strings.Split(family, ",")
		for _, form := range forms[1:] {
			plain[form] = forms[0]
		}
	}
	return plain
})
