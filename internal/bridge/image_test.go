package bridge

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"slices"
	"testing"
)

func TestLargePhotoIsScaledAndStaysUpright(t *testing.T) {
	photo := image.NewGray(image.Rect(0, 0, 2400, 1800))
	for i := range photo.Pix[len(photo.Pix)/2:] {
		photo.Pix[i] = 200
	}
	var encoded bytes.Buffer
	if err := jpeg.Encode(&encoded, photo, nil); err != nil {
		t.Fatal(err)
	}
	orientation := []byte("\xff\xe1\x00\x08Exif\x00\x00")
	data := slices.Concat(encoded.Bytes()[:2], orientation, encoded.Bytes()[2:], make([]byte, maxImage))
	block, err := fitImage("image/jpeg", data)
	if err != nil || len(block.Data) > maxImage || !bytes.Equal(exif(block.Data), orientation) {
		t.Fatalf("got %d bytes, %v", len(block.Data), err)
	}
	small, err := jpeg.Decode(bytes.NewReader(block.Data))
	if err != nil {
		t.Fatal(err)
	}
	shade := func(x, y int) uint8 { return color.GrayModel.Convert(small.At(x, y)).(color.Gray).Y }
	if small.Bounds().Dx() != 1200 || shade(5, 5) < 190 || shade(5, 890) > 10 {
		t.Errorf("got %v, from %d to %d", small.Bounds(), shade(5, 5), shade(5, 890))
	}
	if _, err := fitImage("image/png", make([]byte, maxImage+1)); err == nil {
		t.Error("what is no picture was taken")
	}
}

func FuzzExif(f *testing.F) {
	f.Add([]byte("\xff\xd8\xff\xe0\x00\x02\xff\xe1\x00\x08Exif\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if segment := exif(data); !bytes.Contains(data, segment) {
			t.Errorf("made up %q", segment)
		}
	})
}
