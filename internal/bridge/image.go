package bridge

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/color"
	_ "image/gif" // for image.Decode
	"image/jpeg"
	_ "image/png" // for image.Decode
	"math"

	"magpie/internal/tool"
)

const (
	// maxImage, in base64, is the 5 MB that model APIs take.
	maxImage = 3584 << 10
	// An area, not a side, bounds the result, so that a long screenshot stays legible.
	fittedPixels = 4 << 20
	maxPixels    = 64 << 20
)

// fitImage makes a picture small enough for a model. Photos sent as originals seldom are.
func fitImage(mime string, data []byte) (tool.Block, error) {
	if len(data) <= maxImage {
		return tool.Image(mime, data), nil
	}
	tooLarge := errors.New("it is too large for a model and cannot be scaled down; ask for it without 原图")
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || int64(size.Width)*int64(size.Height) > maxPixels {
		return tool.Block{}, tooLarge
	}
	picture, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return tool.Block{}, tooLarge
	}
	var out bytes.Buffer
	step := int(math.Ceil(math.Sqrt(float64(size.Width*size.Height) / fittedPixels)))
	if jpeg.Encode(&out, shrink(picture, step), nil) != nil || out.Len() > maxImage {
		return tool.Block{}, tooLarge
	}
	return tool.Image("image/jpeg", bytes.Join([][]byte{out.Bytes()[:2], exif(data), out.Bytes()[2:]}, nil)), nil
}

// shrink averages squares of step pixels, over white where they are transparent.
func shrink(picture image.Image, step int) image.Image {
	from, bounds := picture.(image.RGBA64Image), picture.Bounds()
	to := image.NewRGBA(image.Rect(0, 0, bounds.Dx()/step, bounds.Dy()/step))
	for y := range to.Rect.Dy() {
		for x := range to.Rect.Dx() {
			var r, g, b int
			for i := range step * step {
				c := from.RGBA64At(bounds.Min.X+x*step+i%step, bounds.Min.Y+y*step+i/step)
				white := 0xffff - int(c.A)
				r, g, b = r+int(c.R)+white, g+int(c.G)+white, b+int(c.B)+white
			}
			n := step * step << 8
			to.SetRGBA(x, y, color.RGBA{uint8(r / n), uint8(g / n), uint8(b / n), 0xff})
		}
	}
	return to
}

// exif is the segment of a JPEG that says which way up it is, if there is one.
func exif(data []byte) []byte {
	rest, isJPEG := bytes.CutPrefix(data, []byte{0xff, 0xd8})
	for isJPEG && len(rest) >= 4 && rest[0] == 0xff && rest[1]&0xf0 == 0xe0 {
		end := min(2+int(binary.BigEndian.Uint16(rest[2:])), len(rest))
		if bytes.HasPrefix(rest[4:], []byte("Exif")) {
			return rest[:end]
		}
		rest = rest[end:]
	}
	return nil
}
