// Package currency offers convert_currency, from daily reference rates.
package currency

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"

	"magpie/internal/egress"
	"magpie/internal/tool"
)

// Options give the base URLs of the two sources.
type Options struct {
	ExchangeRateURL, FrankfurterURL string
}

// Service answers convert_currency.
type Service struct {
	client *egress.Client
	opts   Options
	cache  cache
}

// New returns the service.
func New(client *egress.Client, opts Options) *Service { return &Service{client: client, opts: opts} }

// Tools returns convert_currency.
func (s *Service) Tools() []tool.Tool {
	return []tool.Tool{tool.New(tool.Spec{
		Name: "convert_currency", Description: "Convert money at the daily (not live) rate. Takes codes such as USD, or Chinese names.",
		Effect: tool.Reads, Reach: tool.Public,
	}, s.convert)}
}

type convertIn struct {
	Amount float64 `json:"amount"`
	From   string  `json:"from_currency" alias:"from"`
	To     string  `json:"to_currency" alias:"to"`
}

type convertOut struct {
	From      string  `json:"from"`
	To        string  `json:"to"`
	Amount    float64 `json:"amount"`
	Rate      float64 `json:"rate"`
	Converted float64 `json:"converted"`
	Updated   string  `json:"updated"`
	Source    string  `json:"source"`
	Note      string  `json:"note,omitempty"`
}

func (s *Service) convert(ctx context.Context, in convertIn) (convertOut, error) {
	from, err := codeOf(in.From)
	if err != nil {
		return convertOut{}, err
	}
	to, err := codeOf(in.To)
	if err != nil {
		return convertOut{}, err
	}
	if math.Abs(in.Amount) > 1e18 {
		return convertOut{}, tool.Errorf(tool.Invalid, "amount must be at most 1e18")
	}
	rates, err := s.ratesFor(ctx, from, to)
	if err != nil {
		return convertOut{}, err
	}
	rate := rates.perUnit[to] / rates.perUnit[from]
	out := convertOut{
		From: from, To: to, Amount: in.Amount, Rate: rounded(rate, 'g', 7), Converted: rounded(in.Amount*rate, 'f', 4),
		Updated: rates.updated, Source: rates.source,
	}
	if math.Abs(out.Converted) < 0.01 {
		out.Converted = rounded(in.Amount*rate, 'g', 4) // one dong is not zero dollars
	}
	if time.Now().After(rates.expires) {
		out.Note = "no source can be reached, so this is the last rate known; mind its date"
	}
	return out, nil
}

func rounded(v float64, format byte, digits int) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, format, digits, 64), 64)
	return v
}

// codeOf returns the ISO 4217 code for what people call a currency.
func codeOf(name string) (string, error) {
	code := strings.ToUpper(strings.Join(strings.Fields(width.Fold.String(name)), ""))
	for entry := range strings.FieldsSeq(commonNames) {
		if iso, names, _ := strings.Cut(entry, "="); slices.Contains(strings.Split(names, ","), strings.TrimSuffix(code, "S")) {
			return iso, nil
		}
	}
	if len(code) != 3 || strings.Trim(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
		return "", errUnknown(name)
	}
	return code, nil
}

func errUnknown(name string) error {
	return tool.Errorf(tool.Invalid, "%.40q is not a currency with a known rate; give an ISO 4217 code such as CNY, USD or JPY", name)
}

// The sign ¥ is left out: it is both the yuan and the yen.
const commonNames = `CNY=RMB,人民币,人民幣,元,块,块钱,YUAN,CHINESEYUAN,RENMINBI USD=美元,美金,美刀,$,US$,DOLLAR,USDOLLAR
	EUR=欧元,歐元,€,EURO JPY=日元,日币,日幣,日圆,日圓,円,YEN,JAPANESEYEN
	GBP=英镑,英鎊,£,POUND,BRITISHPOUND HKD=港币,港幣,港元,HK$ MOP=澳门元,澳门币,澳門幣 TWD=台币,新台币,台幣,新台幣,NTD,NT$ KRW=韩元,韩币,韓元,韓幣,WON
	AUD=澳元,澳大利亚元
	CAD=加元,加币,加拿大元 SGD=新加坡元,新币,新元 CHF=瑞士法郎,瑞郎 RUB=卢布,俄罗斯卢布 THB=泰铢 VND=越南盾 MYR=林吉特,马币,令吉
	INR=印度卢比 IDR=印尼盾 PHP=菲律宾比索 NZD=新西兰元,纽币,纽元 TRY=土耳其里拉 AED=阿联酋迪拉姆 BRL=巴西雷亚尔 ARS=阿根廷比索`
