package weather

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxReadings bounds the searches for one location.
const maxReadings = 5

// reading is one way to understand a location. The geocoder knows only the bare names of towns.
type reading struct {
	name     string
	within   []string // provinces, cities or countries that the place must lie in
	standsIn bool     // name is a city near what was asked for
}

func (r reading) admits(m match) bool {
	return !slices.ContainsFunc(r.within, func(area string) bool { return !m.liesIn(bare(area)) })
}

// liesIn takes CA for California as well as for Canada.
func (m match) liesIn(area string) bool {
	if code := lookUp(countryCodes, area); code != "" {
		return code == m.CountryCode
	}
	if state := lookUp(states, m.CountryCode+"-"+area); state != "" && bare(state) == bare(m.Admin1) {
		return true
	}
	return strings.EqualFold(area, m.CountryCode) || slices.ContainsFunc([]string{m.Admin1, m.Admin2, m.Country}, func(name string) bool {
		return bare(name) == area || len(area) > 3 && strings.HasPrefix(bare(name), area)
	})
}

// readings lists the ways to understand a location, the most exact first.
func readings(location string) []reading {
	if isChinese(location) {
		location = strings.TrimSuffix(strings.Join(strings.Fields(location), ""), "天气")
	}
	parts := strings.FieldsFunc(location, func(r rune) bool { return r == ',' })
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) == 0 {
		return nil
	}
	if !isChinese(location) {
		return westernReadings(parts)
	}
	// "杭州, 浙江" names the town first, but 浙江,杭州 names it last.
	if area, rest := cutArea(parts[0]); len(parts) > 1 && (area == "" || rest != "" || isMunicipality(area)) {
		return []reading{{name: parts[0], within: parts[1:]}}
	}
	all := chineseReadings(strings.Join(parts, ""), nil)
	return all[:min(len(all), maxReadings)]
}

// westernReadings reads an address that runs from the town outwards, with or without commas.
func westernReadings(parts []string) []reading {
	within := parts[1:]
	for i, area := range within {
		within[i] = withoutRank(area)
	}
	all := []reading{{name: parts[0], within: within}}
	if town := withoutRank(parts[0]); town != parts[0] { // tried second, because of Kansas City
		return append(all, reading{name: town, within: within})
	}
	words := strings.Fields(parts[0])
	for cut := len(words) - 1; cut > 0 && len(all) < maxReadings; cut-- {
		all = append(all, reading{name: strings.Join(words[:cut], " "), within: append(slices.Clip(within), strings.Join(words[cut:], " "))})
	}
	return all
}

func withoutRank(name string) string {
	if short, rank, _ := strings.CutLast(name, " "); slices.Contains([]string{"city", "province", "state", "prefecture", "district"}, strings.ToLower(rank)) {
		return short
	}
	return name
}

// chineseReadings reads an address that runs from the largest area to the smallest.
func chineseReadings(address string, within []string) []reading {
	whole := reading{name: address, within: within}
	area, rest := cutArea(address)
	capital := lookUp(capitals, area)
	switch {
	case address == "吉林" || address == "吉林市": // a city as well as a province
		return []reading{whole}
	case area != "" && utf8.RuneCountInString(rest) > 1:
		within := append(slices.Clip(within), area)
		all := append(chineseReadings(rest, within), whole)
		if isMunicipality(area) {
			all = append(all, reading{area, within, true})
		}
		return all
	case capital != "" && rest == "" && !isMunicipality(area):
		return []reading{{capital, []string{area}, true}}
	}
	if city, district, _ := strings.Cut(address, "市"); utf8.RuneCountInString(city) > 1 && utf8.RuneCountInString(district) > 1 {
		return []reading{{name: district, within: append(slices.Clip(within), city)}, {city, within, true}}
	}
	// 深圳南山 has no mark between its city and its district.
	if letters := []rune(address); isChinese(address) && len(letters) >= 4 {
		city := string(letters[:2])
		all := []reading{whole, {name: string(letters[2:]), within: append(slices.Clip(within), city)}}
		if strings.HasSuffix(address, "区") && len(letters) > 4 {
			all = append(all, reading{city, within, true})
		}
		return all
	}
	return []reading{whole}
}

// cutArea splits a leading Chinese province or country from an address.
func cutArea(address string) (area, rest string) {
	for pair := range strings.FieldsSeq(capitals + " " + countryCodes) {
		area, _, _ := strings.Cut(pair, "=")
		if rest, ok := strings.CutPrefix(address, area); ok && isChinese(area) {
			for title := range strings.FieldsSeq("省 市 壮族 回族 维吾尔 自治区 特别行政区") {
				rest = strings.TrimPrefix(rest, title)
			}
			return area, rest
		}
	}
	return "", address
}

func isMunicipality(area string) bool { return area != "" && lookUp(capitals, area) == area }

// spellings lists what the geocoder may have a place under: it keeps one name for each
// language, with or without 市, and matches two characters only exactly.
func spellings(name string) []string {
	if !isChinese(name) {
		return []string{name}
	}
	short := bare(name)
	all := []string{short, short + "市"}
	if name == short && utf8.RuneCountInString(short) == 2 {
		all = append(all, short+"县", short+"区")
	} else if !slices.Contains(all, name) {
		all = append(all, name)
	}
	if english := lookUp(englishNames, short); english != "" {
		all = append(all, strings.ReplaceAll(english, "_", " "))
	}
	return all
}

// bare is a name without its rank, capitals, spaces or punctuation.
func bare(name string) string {
	if short := strings.TrimRight(name, "省市县縣区區"); utf8.RuneCountInString(short) > 1 {
		name = short
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func isChinese(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return unicode.Is(unicode.Han, r) })
}

func lookUp(table, key string) string {
	for pair := range strings.FieldsSeq(table) {
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(name, key) {
			return value
		}
	}
	return ""
}

const (
	capitals = `北京=北京 上海=上海 天津=天津 重庆=重庆 香港=香港 澳门=澳门 台湾=台北 河北=石家庄 山西=太原 辽宁=沈阳 吉林=长春
		黑龙江=哈尔滨 江苏=南京 浙江=杭州 安徽=合肥 福建=福州 江西=南昌 山东=济南 河南=郑州 湖北=武汉 湖南=长沙 广东=广州 海南=海口
		四川=成都 贵州=贵阳 云南=昆明 陕西=西安 甘肃=兰州 青海=西宁 内蒙古=呼和浩特 广西=南宁 西藏=拉萨 宁夏=银川 新疆=乌鲁木齐`
	countryCodes = `中国=CN 香港=HK 澳门=MO 台湾=TW 日本=JP 韩国=KR 美国=US 英国=GB 法国=FR 德国=DE 俄罗斯=RU 加拿大=CA
		澳大利亚=AU 泰国=TH 意大利=IT USA=US UnitedStatesOfAmerica=US UK=GB China=CN Korea=KR UAE=AE`
	// states are by their postal abbreviations.
	states = `US-AL=Alabama US-AK=Alaska US-AZ=Arizona US-AR=Arkansas US-CA=California US-CO=Colorado US-CT=Connecticut
		US-DE=Delaware US-DC=DistrictOfColumbia US-FL=Florida US-GA=Georgia US-HI=Hawaii US-ID=Idaho US-IL=Illinois US-IN=Indiana US-IA=Iowa
		US-KS=Kansas US-KY=Kentucky US-LA=Louisiana US-ME=Maine US-MD=Maryland US-MA=Massachusetts US-MI=Michigan US-MN=Minnesota
		US-MS=Mississippi US-MO=Missouri US-MT=Montana US-NE=Nebraska US-NV=Nevada US-NH=NewHampshire US-NJ=NewJersey
		US-NM=NewMexico US-NY=NewYork US-NC=NorthCarolina US-ND=NorthDakota US-OH=Ohio US-OK=Oklahoma US-OR=Oregon
		US-PA=Pennsylvania US-RI=RhodeIsland US-SC=SouthCarolina US-SD=SouthDakota US-TN=Tennessee US-TX=Texas US-UT=Utah
		US-VT=Vermont US-VA=Virginia US-WA=Washington US-WV=WestVirginia US-WI=Wisconsin US-WY=Wyoming
		CA-AB=Alberta CA-BC=BritishColumbia CA-MB=Manitoba CA-NS=NovaScotia CA-ON=Ontario CA-QC=Quebec CA-SK=Saskatchewan
		AU-NSW=NewSouthWales AU-QLD=Queensland AU-SA=SouthAustralia AU-VIC=Victoria AU-WA=WesternAustralia`
	// englishNames are for cities that the Chinese index lacks, or has in traditional characters.
	englishNames = `首尔=Seoul 首爾=Seoul 大阪=Osaka 东京=Tokyo 京都=Kyoto 纽约=New_York 伦敦=London 洛杉矶=Los_Angeles
		旧金山=San_Francisco 台北=Taipei 高雄=Kaohsiung 台中=Taichung 台南=Tainan 香港=Hong_Kong 澳门=Macao`
)
