package keyword

import (
	"strings"
	"testing"
)

// memories are model-written facts, each with the questions that must find it first.
// Their order never helps: a decoy comes before the fact that it resembles.
const memories = `老李的电话是138-2222-8000
王芳的手机号是13800138000 | 138-0013-8000是谁 | 138 0013 8000 | +86 138 0013 8000 | １３８００１３８０００ | 王芳电话多少
张伟电话 139-1234-5678 | 13912345678是谁的号码 | 张伟的电话
房东的号码：+86 186 7777 4321 | 18677774321 | 房东号码
快递员手机15099887766 | 尾号7766
Dr. Patel's clinic is at (415) 555-0132 | 4155550132 | 415-555-0132 | Patel's clinic
工资卡号 6222 0212 3456 7890 | 6222021234567890
The rent is $1,850 a month | 1850 | how much is the rent
年终奖发了25000元 | 25,000 | 年终奖多少
小红的生日是5月3日 | 小红生日几号 | 五月三号 | May 3rd
小明的生日是3月14日 | 三月十四日 | 谁的生日在3月 | 三月谁过生日 | 03-14 | March 14 | 小明几号生日
结婚纪念日是十月二十一号 | 10月21日 | 10/21 | October 21st
护照在2029-07-08到期 | 7月8日 | 2029年7月 | July 2029 | 护照啥时候到期来着
Priya's wedding is on September 9th | 9月9日 | Sept 9 | when is Priya's wedding?
奶奶今年八十六岁 | 86岁 | 奶奶多大了
我是二〇一八年毕业的 | 2018年 | 我哪年毕业的
每周五晚上打羽毛球 | 星期五 | 礼拜五 | Friday
每个星期三要去健身房 | 周三 | 周三有什么安排
The dentist appointment is on Tuesday at 09:30 | 周二 | 9:30 | dentist
公司在十七楼 | 17楼 | 公司在几楼
Sam likes hiking
Will likes sushi | What does Will like?
用户对花生过敏 | 我对什么过敏 | 過敏
用戶住在臺北市信義區 | 台北 | 信义区
我的猫叫咪咪，是一只英短 | 我的猫叫什么名字 | 猫 | 你还记得我的猫叫什么吗
家里WiFi密码是abc12345 | wifi密码 | Wi-Fi | ＷＩＦＩ密码是多少
邮箱是 li.na_92@example.com | li.na_92@example.com | 我的邮箱
车牌号是浙A·8K3F2 | 8k3f2 | 车牌号多少
用户用的是MacBook Pro M3 | macbook | 我的MacBook是哪款
最喜欢的表情是🐶 | 🐶 | 🐶表情
点赞用👍🏻 | 👍
阿杰在玩《原神》，UID是100234567 | 原神uid | 100234567
妈妈每天早上吃降压药 | 妈妈吃什么药
客厅的茶几是玻璃的 | 茶几
José's favourite café is in São Paulo | jose cafe | sao paulo
Anna bought a Toyota in 2021 | what car did Anna buy?
Tom doesn't eat pork | does Tom eat pork?
The user's daughter is studying at MIT | where does my daughter study?
航班CA1234明早起飞 | ca1234 | CA 1234 | 航班几点起飞
服务器地址是192.168.1.20 | 192.168.1.20 | 服务器地址`

func TestChatMemoriesAreRecalled(t *testing.T) {
	var texts []Text
	var questions [][]string
	for line := range strings.SplitSeq(memories, "\n") {
		fields := strings.Split(line, " | ")
		texts, questions = append(texts, Text{Body: fields[0]}), append(questions, fields[1:])
	}
	const promptFloor = 0.3
	list := NewList(texts)
	for want, asked := range questions {
		for _, question := range asked {
			switch hits := list.Search(question, 1); {
			case len(hits) == 0:
				t.Errorf("%q finds nothing", question)
			case hits[0].Index != want:
				t.Errorf("%q finds %q", question, texts[hits[0].Index].Body)
			case hits[0].Matched < promptFloor:
				t.Errorf("%q matches only %.2f", question, hits[0].Matched)
			}
		}
	}
}
