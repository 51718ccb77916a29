package files

import (
	"bytes"
	"context"

	"magpie/internal/text"
	"magpie/internal/tool"
)

const maxEdited = 64 << 20

type editIn struct {
	Path       string `json:"path"`
	OldString  string `json:"old_string" alias:"old_text"`
	NewString  string `json:"new_string" alias:"new_text"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
	Encoding   string `json:"encoding,omitempty"`
}

type editOut struct {
	Path         string `json:"path"`
	Replacements int    `json:"replacements"`
	Line         int    `json:"line"`
	Size         int    `json:"size"`
}

// edit splices the file's own bytes, so that all else stays exactly as it was.
func (s *Service) edit(ctx context.Context, in editIn) (out editOut, err error) {
	if out.Path, err = s.checkWrite(in.Path, in.NewString, true); err != nil {
		return out, err
	}
	if _, err := s.Root.Stat(out.Path); err != nil {
		return out, err
	}
	err = s.Root.Update(ctx, out.Path, maxEdited, func(data []byte) ([]byte, error) {
		encoding, err := s.Decoder.Choose(data, in.Encoding)
		if err != nil {
			return nil, err
		}
		if encoding.Name == "iso-2022-jp" {
			return nil, tool.Errorf(tool.Invalid, "iso-2022-jp cannot be changed in part; rewrite the file with fs_write")
		}
		decoded, err := encoding.Decode(data)
		if err != nil {
			return nil, err
		}
		format := content{encoding: encoding}
		shown := format.unixLines(bytes.Clone(decoded))
		bounds, err := occurrences(shown, text.UnixLines([]byte(in.OldString)), in.ReplaceAll)
		if err != nil {
			return nil, err
		}
		out.Replacements, out.Line = len(bounds)/2, 1+bytes.Count(shown[:bounds[0]], newline)
		if len(in.NewString)*out.Replacements > s.MaxWriteBytes {
			return nil, s.tooMuch()
		}
		replacement, err := format.encode(in.NewString)
		if err != nil {
			return nil, err
		}
		restoreCRLF(decoded, bounds)
		encoding.Offsets(data, bounds)
		edited := splice(data, bounds, replacement)
		out.Size = len(edited)
		return edited, nil
	})
	return out, err
}

// occurrences returns where each occurrence of old starts and ends.
func occurrences(shown, old []byte, all bool) (bounds []int, err error) {
	first := bytes.Index(shown, old)
	switch {
	case len(old) == 0:
		return nil, tool.Errorf(tool.Invalid, "old_string is empty; to add text, use fs_write with append")
	case first < 0:
		return nil, tool.Errorf(tool.NotFound, "old_string is not in the file; copy it from fs_read exactly, with its spaces and tabs")
	case !all && bytes.Contains(shown[first+1:], old):
		return nil, tool.Errorf(tool.Conflict, "old_string occurs %d times; include more of the text around it, or set replace_all", max(2, bytes.Count(shown, old)))
	}
	for at, next := 0, first; next >= 0; next = bytes.Index(shown[at:], old) {
		bounds = append(bounds, at+next, at+next+len(old))
		at += next + len(old)
	}
	return bounds, nil
}

// restoreCRLF turns ascending offsets in the text with LF line ends into offsets in decoded.
func restoreCRLF(decoded []byte, offsets []int) {
	at, shown := 0, 0
	for i, offset := range offsets {
		for ; shown < offset; at, shown = at+1, shown+1 {
			if decoded[at] == '\r' && bytes.HasPrefix(decoded[at+1:], newline) {
				at++
			}
		}
		offsets[i] = at
	}
}

func splice(data []byte, bounds []int, replacement []byte) []byte {
	edited, kept := make([]byte, 0, len(data)), 0
	for i := 0; i < len(bounds); i += 2 {
		edited = append(append(edited, data[kept:bounds[i]]...), replacement...)
		kept = bounds[i+1]
	}
	return append(edited, data[kept:]...)
}
